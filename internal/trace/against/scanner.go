package against

import (
	"bytes"
	"fmt"
	"strconv"
)

// What ends a word. The names of members hold brackets, as in "ops[0].size".
var endsWord, endsKey = delimiters(" \t,()[]{}=:\"<"), delimiters(" \t,(){}=:\"<")

func delimiters(characters string) (set [256]bool) {
	for _, c := range []byte(characters) {
		set[c] = true
	}
	return set
}

func (l *line) fail(expected string) {
	switch {
	case l.err != nil:
	case len(l.rest) == 0:
		l.err = fmt.Errorf("it ends where %s should be", expected)
	default:
		l.err = fmt.Errorf("it has %.20q where %s should be", l.rest, expected)
	}
}

func (l *line) skipSpace() {
	for len(l.rest) > 0 && (l.rest[0] == ' ' || l.rest[0] == '\t') {
		l.rest = l.rest[1:]
	}
}

func (l *line) accept(c byte) bool {
	l.skipSpace()
	if len(l.rest) == 0 || l.rest[0] != c {
		return false
	}
	l.rest = l.rest[1:]
	return true
}

func (l *line) expect(c byte) {
	if !l.accept(c) {
		l.fail(strconv.Quote(string(c)))
	}
}

func (l *line) until(ends *[256]bool) []byte {
	l.skipSpace()
	rest, n := l.rest, 0
	for n < len(rest) && !ends[rest[n]] {
		n++
	}
	l.rest = rest[n:]
	return rest[:n]
}

func (l *line) word() []byte { return l.until(&endsWord) }

func (l *line) key() []byte    { return l.token(&endsKey, "a name") }
func (l *line) scalar() []byte { return l.token(&endsWord, "a value") }

// token returns a word, or a string without its quotes and with its escapes.
func (l *line) token(ends *[256]bool, what string) []byte {
	if !l.accept('"') {
		word := l.until(ends)
		if len(word) == 0 {
			l.fail(what)
		}
		return word
	}
	rest := l.rest
	for n := 0; n < len(rest); n++ {
		switch rest[n] {
		case '\\':
			n++
		case '"':
			l.rest = rest[n+1:]
			return rest[:n]
		}
	}
	l.rest = nil
	l.fail("a closing quote")
	return nil
}

func (l *line) number(digits []byte) int {
	n, err := strconv.ParseUint(string(digits), 10, 31)
	if err != nil && l.err == nil {
		l.err = fmt.Errorf("%.20q is not a whole number", digits)
	}
	return int(n)
}

// isRemark tells the lines that gpublame writes between calls.
func isRemark(text []byte) bool {
	return len(text) == 0 || text[0] == '#' || bytes.HasPrefix(text, []byte("gpublame: "))
}
