// Package listfile reads the lists that users write, one entry a line with "#" for
// comments. A file saved on Windows, or with stray spaces, reads like a clean one.
package listfile

import (
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the text of a list. what names its kind, as in "a skip list".
func Read(r io.Reader, what string, mostBytes int) (string, error) {
	decoded := transform.NewReader(r, encoding.BOMOverride(encoding.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, int64(mostBytes)+1))
	if err == nil && len(text) > mostBytes {
		err = fmt.Errorf("%s holds at most %d MiB", what, mostBytes>>20)
	}
	return string(text), err
}

// Entries yields each line that is not empty, trimmed and without its comment,
// with its number.
func Entries(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
			number++
			line, _, _ = strings.Cut(line, "#")
			if line = Trim(line); line != "" && !yield(number, line) {
				return
			}
		}
	}
}

// isBlank includes invisible format characters, such as the zero-width spaces
// that come with text pasted from a web page.
func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

// Trim removes the blanks around text.
func Trim(text string) string { return strings.TrimFunc(text, isBlank) }

// Words splits text at blanks.
func Words(text string) []string { return strings.FieldsFunc(text, isBlank) }
