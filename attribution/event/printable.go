package event

import (
	"strings"
	"unicode"
)

// Printable makes a name from the program safe to show. Control characters,
// which could drive a terminal, and bytes that are not UTF-8, which strict
// protobuf readers refuse, become U+FFFD.
func Printable(name string) string {
	// Nearly all names are plain ASCII, and a merge checks millions.
	plain := 0
	for plain < len(name) && name[plain]-' ' <= '~'-' ' {
		plain++
	}
	if plain == len(name) {
		return name
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, name)
}
