package stacks

import (
	"encoding/binary"
	"slices"

	"gpublame/internal/capture/shared"
)

// Stack is a native stack, innermost first. The equal stacks of calls are the same
// pointer. Those of samples seldom repeat, so no Store keeps them.
type Stack struct {
	Frames    []Frame
	Truncated bool
	Sampled   bool
}

const mostStacks = 1 << 16

// Store holds each distinct stack once, until it has mostStacks and starts afresh.
type Store struct {
	byKey  map[string]*Stack
	key    []byte
	buffer []byte
}

// NewStore returns an empty store.
func NewStore() *Store { return &Store{byKey: map[string]*Stack{}} }

// Buffer returns room for a copy of a stack, up to the most that is ever walked.
// It is valid until the next call.
func (s *Store) Buffer(size uint64) []byte {
	if s.buffer == nil {
		s.buffer = make([]byte, shared.MaxRawStack)
	}
	return s.buffer[:min(size, shared.MaxRawStack)]
}

func (s *Store) intern(frames []Frame, truncated bool) *Stack {
	key := s.key[:0]
	for _, frame := range frames {
		var id uint32
		if frame.File != nil {
			id = frame.File.id
		}
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(id)), frame.Address)
	}
	if truncated {
		key = append(key, 0)
	}
	s.key = key
	stack := s.byKey[string(key)]
	if stack == nil {
		if len(s.byKey) == mostStacks {
			clear(s.byKey)
		}
		stack = &Stack{Frames: slices.Clone(frames), Truncated: truncated}
		s.byKey[string(key)] = stack
	}
	return stack
}
