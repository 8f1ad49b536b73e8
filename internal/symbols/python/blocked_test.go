package python

import (
	"encoding/binary"
	"os"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"gpublame/internal/testkit/harness"
)

// FuzzOutsideReader spoils an interpreter's memory, and the table by which it is read.
func FuzzOutsideReader(f *testing.F) {
	for seed := range uint64(10) {
		f.Add(harness.RandomEdits(seed, int(seed)))
	}
	f.Fuzz(func(t *testing.T, edits []byte) {
		// The objects, by their first word.
		const state, frame, code, text, lines, codeType = 2, 4, 8, 14, 18, 0xc0de
		words := make([]uint64, 24)
		at := func(word int) uint64 { return uint64(uintptr(unsafe.Pointer(&words[word]))) }
		copy(words[state:], []uint64{1, at(frame)})
		copy(words[frame:], []uint64{0, at(code), 0})
		copy(words[code:], []uint64{codeType, at(text), at(lines), 7})
		copy(words[text:], []uint64{2, 1 | textCompact | textASCII, uint64(binary.LittleEndian.Uint16([]byte("fn")))})
		copy(words[lines:], []uint64{2, 0x0104})
		facts := &processFacts{Code_type: codeType, Runtime: at(0), Supported: 1, Layout: offsets{
			Minor: 10, State_frame: 8, Frame_code: 8, Frame_position: 16, Frame_extent: 24,
			Code_name: 8, Code_file: 8, Code_lines: 16, Code_first_line: 24, Code_size: 32,
			Text_state: 8, Text_ascii_data: 16, Bytes_data: 8,
		}}
		thread := &threadFacts{State: at(state), Id: 1}
		harness.Spoil([]any{facts, thread, (*[24]uint64)(words)}, edits, "", func() bool { return true })

		process := &Process{facts: facts, store: NewStore(), remote: remote{pages: map[uint64][]byte{}}, remoteCodes: map[codeKey]*remoteCode{}}
		stack, _ := (&Thread{process: process, tid: os.Getpid(), facts: thread}).Blocked(0)
		runtime.KeepAlive(words)
		var items []Item
		if stack != nil {
			items = stack.Splice(nil)
		}
		if len(items) > maxFrames+2 || len(edits) == 0 && !slices.ContainsFunc(items, func(i Item) bool { return i.Python == Frame{"fn", "fn", 8, 0} }) {
			t.Errorf("frames = %.500v", items)
		}
	})
}
