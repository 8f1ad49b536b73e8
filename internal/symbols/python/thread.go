package python

import (
	"bytes"
	"unsafe"

	"gpublame/internal/capture/shared"
)

// Thread reads the frames of one thread.
type Thread struct {
	process *Process
	tid     int
	facts   *threadFacts // in the shared memory

	parts  [partCode]part // of the code object that is being described
	codes  map[uint16]*code
	stacks []*Stack // by number
}

// Thread returns the reader for the thread in a slot.
func (p *Process) Thread(slot *shared.ThreadSlot) *Thread {
	return &Thread{process: p, tid: int(slot.Tid), facts: (*threadFacts)(unsafe.Pointer(&slot.Python)), codes: map[uint16]*code{}}
}

// Read takes a Python record from the thread's ring, and reports whether it was sound.
func (t *Thread) Read(record []byte) bool {
	fields, data, ok := shared.Decode[pythonRecord](record)
	if !ok || int(fields.Length) > len(data) {
		return false
	}
	data = data[:fields.Length]
	switch {
	case fields.Part < partCode:
		return t.parts[fields.Part].extend(fields, data)
	case fields.Part == partCode:
		return t.defineCode(fields)
	case fields.Part == partStack:
		return t.defineStack(fields, data)
	}
	return false
}

func (p *part) extend(fields pythonRecord, data []byte) bool {
	limit := 4 * maxText
	if fields.Part == partLines {
		limit = maxLineTable
	}
	if fields.Value == 0 {
		p.data, p.width = p.data[:0], int(fields.Width)
	}
	if int(fields.Value) != len(p.data) || len(p.data)+len(data) > limit || !isWidth(p.width) {
		return false
	}
	p.data = append(p.data, data...)
	return true
}

func (t *Thread) defineCode(fields pythonRecord) bool {
	if fields.Number >= maxCodes {
		return false
	}
	table := lineTable{t.process.facts.Layout.Minor, fields.Value, bytes.Clone(t.parts[partLines].data)}
	t.codes[fields.Number] = newCode(t.parts[partName], t.parts[partFile], string(t.parts[partFolder].data), table)
	t.parts[partLines].data = t.parts[partLines].data[:0]
	return true
}

func (t *Thread) defineStack(fields pythonRecord, links []byte) bool {
	if fields.Number == 0 || fields.Number > maxStacks {
		return false
	}
	if missing := int(fields.Number) + 1 - len(t.stacks); missing > 0 {
		t.stacks = append(t.stacks, make([]*Stack, missing)...)
	}
	t.stacks[fields.Number] = nil
	store := t.process.store
	store.begin()
	for count := 0; len(links) > 0; count++ {
		next, rest, ok := shared.Decode[link](links)
		code := t.codes[next.Code]
		if !ok || count == maxLinks || code == nil && next.Code != noCode {
			return false
		}
		store.add(code, next.Offset, next.Entry != 0)
		links = rest
	}
	t.stacks[fields.Number] = store.finish(fields.Value != 0)
	return true
}

// Stack returns what a token stands for, or nil.
func (t *Thread) Stack(token uint32) (stack *Stack, holdsGIL bool) {
	if number := int(token % tokenGIL); number < len(t.stacks) {
		stack = t.stacks[number]
	}
	return stack, token&tokenGIL != 0
}
