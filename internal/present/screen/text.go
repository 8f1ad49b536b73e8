package screen

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"gpublame/attribution/event"
)

const ellipsis = "..."

// Columns is how wide a terminal shows text.
func Columns(text string) int {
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

// Cut splits text after at most room columns.
func Cut(text string, room int) (head, rest string) {
	for i, r := range text {
		if room -= runeColumns(r); room < 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// PrintableLines keeps a text's line breaks, and nothing else that could drive a terminal.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = event.Printable(line)
	}
	return strings.Join(lines, "\n")
}

// Clip makes text printable, and shortens it to room columns.
func Clip(text string, room int) string {
	text = event.Printable(text)
	head, rest := Cut(text, room)
	if rest == "" || room <= len(ellipsis) {
		return head
	}
	head, _ = Cut(text, room-len(ellipsis))
	return head + ellipsis
}

// Wrap breaks text at spaces into at most rows lines of room columns, and
// indents all but the first.
func Wrap(text string, room int, indent string, rows int) []string {
	var lines []string
	text = event.Printable(text)
	for {
		head, rest := Cut(text, room)
		if rest == "" || len(lines) == rows-1 || len(head) <= len(indent) {
			return append(lines, Clip(text, room))
		}
		if space := strings.LastIndexByte(text[:len(head)+1], ' '); space > len(indent) {
			head, rest = text[:space], text[space+1:]
		}
		lines = append(lines, head)
		text = indent + rest
	}
}
