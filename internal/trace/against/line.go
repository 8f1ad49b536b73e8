package against

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// line is a call as a log of either format has it. The formats spell values alike
// but for quotes and colons, so one scanner reads both.
type line struct {
	thread   threadID
	depth    int
	resumed  bool
	function []byte
	// fields has PATH, a mark, VALUE and endOfField for each scalar, with addresses blanked.
	fields []byte

	rest []byte // still to be scanned
	path []byte
	err  error
}

type threadID struct{ pid, tid int }

const (
	endOfField  = '\x00'
	byValue     = '\x01'
	byReference = '\x02' // the value was behind a pointer, or in a struct

	someAddress = "0x…"
)

// The fields that are not arguments. No parameter has such a name.
const (
	resultField = "(result)"
	kernelField = "(kernel)"
	digestField = "(bytes copied)"
)

var errNotACall = errors.New("it is not a call")

func (l *line) parse(text []byte) error {
	*l = line{rest: text, fields: l.fields[:0], path: l.path[:0]}
	if l.accept('{') {
		l.parseJSON()
	} else {
		l.parseText()
	}
	l.skipSpace()
	if l.err == nil && len(l.rest) > 0 {
		l.fail("the end of the line")
	}
	return l.err
}

func (l *line) parseText() {
	pid, tid, _ := bytes.Cut(l.word(), []byte("/"))
	l.thread = threadID{l.number(pid), l.number(tid)}
	if l.err != nil || len(l.word()) == 0 {
		l.err = errNotACall
		return
	}
	for l.accept('|') {
		l.depth++
	}
	l.function = l.word()
	l.expect('(')
	l.members(')', byValue, 0)
	if l.accept('=') {
		l.detail([]byte("result"))
	}
	for l.err == nil && !l.accept('<') {
		key := l.word()
		l.expect('=')
		l.detail(key)
	}
	ending, rest, closed := bytes.Cut(l.rest, []byte(">"))
	l.resumed, l.rest = bytes.HasSuffix(ending, []byte("resumed")), rest
	if !closed {
		l.fail(`">"`)
	}
}

func (l *line) parseJSON() {
	hasArguments := false
	for more := true; more && l.err == nil; more = l.accept(',') {
		key := l.scalar()
		l.expect(':')
		switch string(key) {
		case "pid":
			l.thread.pid = l.number(l.scalar())
		case "tid":
			l.thread.tid = l.number(l.scalar())
		case "depth":
			l.depth = l.number(l.scalar())
		case "function":
			l.function = l.scalar()
		case "resumed":
			l.resumed = string(l.scalar()) == "true"
		case "unfinished":
			if string(l.scalar()) == "true" {
				l.fields = fmt.Appendf(l.fields, "%s%c?%c", resultField, byValue, endOfField)
			}
		case "args":
			hasArguments = true
			l.expect('{')
			l.members('}', byValue, 0)
		default:
			l.detail(key)
		}
	}
	l.expect('}')
	if l.err == nil && (!hasArguments || len(l.function) == 0 || l.thread.tid == 0) {
		l.err = errNotACall
	}
}

// detail reads a value that is no argument, and keeps it if it is one to compare.
func (l *line) detail(key []byte) {
	var name string
	switch string(key) {
	case "result":
		name = resultField
	case "kernel":
		name = kernelField
	case "digest":
		name = digestField
	}
	before := len(l.fields)
	l.path = append(l.path[:0], name...)
	l.value(byValue, 0)
	if name == "" {
		l.fields = l.fields[:before]
	}
	l.path = l.path[:0]
}

func (l *line) members(closer, mark byte, nesting int) {
	if l.accept(closer) {
		return
	}
	outer := len(l.path)
	for more := true; more && l.err == nil; more = l.accept(',') {
		if outer > 0 {
			l.path = append(l.path, '.')
		}
		l.path = append(l.path, l.key()...)
		if !l.accept(':') {
			l.expect('=')
		}
		l.value(mark, nesting)
		l.path = l.path[:outer]
	}
	l.expect(closer)
}

func (l *line) value(mark byte, nesting int) {
	const deepest = 8
	switch {
	case nesting > deepest:
		l.fail("a value")
	case l.accept('{'):
		l.members('}', byReference, nesting+1)
	case l.accept('['):
		l.elements(nesting + 1)
	default:
		l.fields = append(append(l.fields, l.path...), mark)
		switch value := l.scalar(); {
		case isAddress(value) || mark == byReference && isNull(value):
			// An output that a call leaves unset may hold either.
			l.fields = append(l.fields, someAddress...)
		case isNull(value):
			l.fields = append(l.fields, "NULL"...)
		default:
			l.fields = append(l.fields, value...)
		}
		l.fields = append(l.fields, endOfField)
	}
}

func (l *line) elements(nesting int) {
	if l.accept(']') {
		return
	}
	outer := len(l.path)
	for i := 0; l.err == nil && (i == 0 || l.accept(',')); i++ {
		if i > 0 {
			l.path = append(strconv.AppendInt(append(l.path, '['), int64(i), 10), ']')
		}
		l.value(byReference, nesting)
		l.path = l.path[:outer]
	}
	l.expect(']')
}

func isNull(value []byte) bool { return string(value) == "NULL" || string(value) == "null" }

func isAddress(value []byte) bool {
	if len(value) < 3 || value[0] != '0' || value[1] != 'x' {
		return false
	}
	for _, c := range value[2:] {
		if c-'0' > 9 && c-'a' > 5 {
			return false
		}
	}
	return true
}
