package python

import (
	"encoding/binary"
	"slices"
)

// Frame is a line of Python.
type Frame struct {
	Function, File string
	Line           int
	// How often the code has been on the line before, and left it. It comes back
	// without any loop, at the end of a with block or of an expression that spans lines.
	Visit int
}

// Stack is a thread's Python frames. Equal stacks from one Store are the same
// pointer, and a stack never changes.
type Stack struct {
	// Innermost first. A nil ends the frames that one call of the eval loop runs.
	lines   []*line
	cut     bool
	modules *modules
}

// line is a frame that a store holds.
type line struct {
	Frame
	id uint64 // from 1
}

const mostStacks = 1 << 16

// Store holds each distinct stack once, until it has mostStacks and starts afresh.
type Store struct {
	lines   map[Frame]*line
	stacks  map[string]*Stack
	modules modules

	draft []*line
	key   []byte
}

// NewStore returns an empty store.
func NewStore() *Store { return &Store{lines: map[Frame]*line{}, stacks: map[string]*Stack{}} }

func (s *Store) line(frame Frame) *line {
	known := s.lines[frame]
	if known == nil {
		known = &line{frame, uint64(len(s.lines) + 1)}
		s.lines[frame] = known
	}
	return known
}

func (s *Store) begin() { s.draft = s.draft[:0] }

// add puts the next frame outward in the draft. Code is nil if it runs none.
func (s *Store) add(code *code, offset int32, isEntry bool) {
	if code != nil && !code.isShim() {
		s.draft = append(s.draft, code.lineAt(offset, s))
	}
	if isEntry {
		s.draft = append(s.draft, nil)
	}
}

// finish returns the stack that was drafted, or nil if it has no line.
func (s *Store) finish(cut bool) *Stack {
	if !slices.ContainsFunc(s.draft, func(at *line) bool { return at != nil }) {
		return nil
	}
	if cut {
		s.draft = append(s.draft, s.line(Frame{Function: FrameCut}))
	}
	if s.draft[len(s.draft)-1] != nil {
		s.draft = append(s.draft, nil)
	}
	s.key = s.key[:0]
	for _, at := range s.draft {
		var id uint64
		if at != nil {
			id = at.id
		}
		s.key = binary.AppendUvarint(s.key, id)
	}
	stack := s.stacks[string(s.key)]
	if stack == nil {
		if len(s.stacks) == mostStacks {
			clear(s.stacks)
		}
		stack = &Stack{slices.Clone(s.draft), cut, &s.modules}
		s.stacks[string(s.key)] = stack
	}
	return stack
}
