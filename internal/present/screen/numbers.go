package screen

import (
	"fmt"
	"math"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"gpublame/attribution/event"
)

// Duration shows three significant digits.
func Duration(d time.Duration) string {
	if d < 0 {
		return "-" + Duration(d.Abs())
	}
	return scaled(float64(d), "ns", "us", "ms", "s")
}

// Bytes shows three significant digits.
func Bytes(n int64) string { return scaled(float64(n), "B", "kB", "MB", "GB") }

// scaled takes units that are each a thousand of the one before.
func scaled(value float64, units ...string) string {
	unit := 0
	for ; value >= 999.5 && unit < len(units)-1; unit++ {
		value /= 1000
	}
	decimals := 0
	if unit > 0 && value < 9.995 {
		decimals = 2
	} else if unit > 0 && value < 99.95 {
		decimals = 1
	}
	return fmt.Sprintf("%.*f %s", decimals, value, units[unit])
}

// Percent shows a whole number.
func Percent(part, whole time.Duration) string {
	if whole <= 0 {
		return "0%"
	}
	return fmt.Sprintf("%d%%", int64(math.Round(100*float64(part)/float64(whole))))
}

// Count shows a number with its noun: "1 sync", "1,200 launches".
func Count(n int64, noun string) string {
	if n != 1 && strings.HasSuffix(noun, "ch") {
		noun += "e"
	}
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Loss shows a loss with its count.
func Loss(loss event.Loss) string { return Number(loss.Count) + " " + loss.String() }

// Number groups the digits with commas.
func Number(n int64) string { return message.NewPrinter(language.English).Sprint(n) }
