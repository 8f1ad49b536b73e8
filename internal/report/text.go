package report

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/width"

	"gpublame/pprofout"
)

const ellipsis = "..."

// columns is how wide a terminal shows text.
func columns(text string) int {
	n := 0
	for _, r := range text {
		n += runeColumns(r)
	}
	return n
}

func runeColumns(r rune) int {
	if unicode.In(r, unicode.Mn, unicode.Me) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// cut splits text after at most room columns.
func cut(text string, room int) (head, rest string) {
	for i, r := range text {
		if room -= runeColumns(r); room < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// clip makes text printable, and shortens it to room columns.
func clip(text string, room int) string {
	text = pprofout.Printable(text)
	head, rest := cut(text, room)
	if rest == "" || room <= len(ellipsis) {
		return head
	}
	head, _ = cut(text, room-len(ellipsis))
	return head + ellipsis
}

// wrap breaks text at spaces into at most rows lines of room columns, and
// indents all but the first.
func wrap(text string, room int, indent string, rows int) []string {
	var lines []string
	text = pprofout.Printable(text)
	for {
		head, rest := cut(text, room)
		if rest == "" || len(lines) == rows-1 || len(head) <= len(indent) {
			return append(lines, clip(text, room))
		}
		if space := strings.LastIndexByte(text[:len(head)+1], ' '); space > len(indent) {
			head, rest = text[:space], text[space+1:]
		}
		lines = append(lines, head)
		text = indent + rest
	}
}

// duration shows three significant digits.
func duration(d time.Duration) string {
	value, unit := float64(d), "ns"
	for _, larger := range []string{"us", "ms", "s"} {
		if value < 999.5 {
			break
		}
		value, unit = value/1000, larger
	}
	decimals := 0
	if unit != "ns" && value < 9.995 {
		decimals = 2
	} else if unit != "ns" && value < 99.95 {
		decimals = 1
	}
	return fmt.Sprintf("%.*f %s", decimals, value, unit)
}

func percent(part, whole time.Duration) string {
	if whole <= 0 {
		return "0%"
	}
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(whole))
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return withCommas(n) + " " + noun
}

func withCommas(n int64) string { return message.NewPrinter(language.English).Sprint(n) }
