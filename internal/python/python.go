// Package python reads the Python frames of recorded threads, and splices them
// into native stacks.
package python

import (
	"gpublame/internal/shared"
	"gpublame/internal/stacks"
)

// Frame is a line of Python.
type Frame struct {
	Function, File string
	Line           int
}

// Stack is a thread's Python frames. Equal stacks from one Store are the same
// pointer, and a stack never changes.
type Stack struct{ frames []Frame }

// Store holds each distinct stack once.
type Store struct{}

// NewStore returns an empty store.
func NewStore() *Store { return &Store{} }

// Process is the interpreter of one process, if it has one.
type Process struct{}

// NewProcess returns the reader for the process that shares layout.
func NewProcess(pid int, layout *shared.Layout, store *Store) *Process { return &Process{} }

// Notice says why the process's Python frames are missing, or is empty.
func (p *Process) Notice() string { return "" }

// Thread reads the frames of one thread.
type Thread struct{}

// Thread returns the reader for the thread in a slot.
func (p *Process) Thread(slot *shared.ThreadSlot) *Thread { return &Thread{} }

// Read takes a Python record from the thread's ring, and reports whether it was sound.
func (t *Thread) Read(record []byte) bool { return true }

// Stack returns what a token stands for, or nil.
func (t *Thread) Stack(token uint32) (stack *Stack, holdsGIL bool) { return nil, false }

// Blocked reads the frames of a thread that is in a system call, from outside.
// Futex is the address that it waits on, or 0.
func (t *Thread) Blocked(futex uint64) (stack *Stack, onGIL bool) { return nil, false }

// Native is a frame of machine code.
type Native struct {
	stacks.Frame
	Symbol string // empty if it has none
}

// Item is a frame of a spliced stack: a native one, by index, or if that is
// negative a Python one.
type Item struct {
	Native int
	Python Frame
}

// Splice puts the Python frames in the place of the interpreter's own. Frames
// come innermost first.
func (s *Stack) Splice(native []Native) []Item { _ = s.frames; return nil }
