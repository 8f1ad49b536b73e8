package python

import (
	"encoding/binary"
	"slices"
	"testing"
	"unsafe"

	"gpublame/internal/capture/shared"
)

func newThread(store *Store) *Thread {
	process := &Process{facts: &processFacts{Layout: offsets{Minor: 10}}, store: store}
	return process.Thread(new(shared.ThreadSlot))
}

func encode(fields pythonRecord, payload any) []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, payload)
	fields.Length = uint32(len(data))
	fields.Header.Size = uint16((int(unsafe.Sizeof(fields)) + len(data) + 7) &^ 7)
	record, _ := binary.Append(nil, binary.NativeEndian, fields)
	return append(append(record, data...), make([]byte, 7)...)[:fields.Header.Size]
}

// describeCode defines code whose instructions at 0 and 4 are on lines 11 and 13.
func describeCode(number uint16, name string) [][]byte {
	return [][]byte{
		encode(pythonRecord{Part: partName, Width: 4}, []rune(name)),
		encode(pythonRecord{Part: partFile, Width: 2}, []uint16{'/', 0xe9, 0xdcff}),
		encode(pythonRecord{Part: partLines, Width: 1}, []byte{4, 1}),
		encode(pythonRecord{Part: partLines, Width: 1, Value: 2}, []byte{2, 2}),
		encode(pythonRecord{Part: partCode, Number: number, Value: 10}, []byte{}),
	}
}

func describeStack(number uint16, links ...link) []byte {
	return encode(pythonRecord{Part: partStack, Number: number}, links)
}

func readAll(t testing.TB, thread *Thread, records ...[]byte) {
	for i, record := range records {
		if !thread.Read(record) {
			t.Fatalf("record %d was refused", i)
		}
	}
}

func TestRecordsDefineAStack(t *testing.T) {
	thread := newThread(NewStore())
	readAll(t, thread, append(describeCode(7, "训练"), describeStack(3, link{Code: 7, Offset: 4}, link{Code: 7, Entry: 1}))...)
	stack, holdsGIL := thread.Stack(3 | tokenGIL)
	want := []Item{{-1, Frame{"训练", "/é\xff", 13, 0}}, {-1, Frame{"训练", "/é\xff", 11, 0}}}
	if got := stack.Splice(nil); !slices.Equal(got, want) || !holdsGIL {
		t.Errorf("got %v and GIL %t, want %v and true", got, holdsGIL, want)
	}
	if unknown, holdsGIL := thread.Stack(4); unknown != nil || holdsGIL {
		t.Errorf("an undefined token gave %v and GIL %t", unknown, holdsGIL)
	}
}

func TestEqualStacksAreOneAndOutliveTheirCode(t *testing.T) {
	store := NewStore()
	first, second := newThread(store), newThread(store)
	readAll(t, first, append(describeCode(1, "f"), describeStack(1, link{Code: 1}))...)
	readAll(t, first, append(describeCode(1, "g"), describeStack(2, link{Code: 1}))...)
	readAll(t, second, append(describeCode(9, "f"), describeStack(5, link{Code: 9}))...)
	f, _ := first.Stack(1)
	g, _ := first.Stack(2)
	if same, _ := second.Stack(5); f != same || f == g {
		t.Errorf("f is %p and %p, and g is %p", f, same, g)
	}
}

func TestUnsoundRecordsAreRefused(t *testing.T) {
	for name, record := range map[string][]byte{
		"too short":           make([]byte, 8),
		"longer than it is":   describeStack(1, link{Code: noCode})[:16],
		"unknown part":        encode(pythonRecord{Part: partStack + 1}, []byte{}),
		"odd width":           encode(pythonRecord{Part: partName, Width: 3}, []byte{1, 2, 3}),
		"piece out of place":  encode(pythonRecord{Part: partLines, Width: 1, Value: 8}, []byte{1}),
		"name too long":       encode(pythonRecord{Part: partName, Width: 1}, make([]byte, 4*maxText+1)),
		"code number too big": encode(pythonRecord{Part: partCode, Number: maxCodes}, []byte{}),
		"stack number 0":      describeStack(0),
		"undefined code":      describeStack(1, link{Code: 5}),
		"too many frames":     describeStack(1, slices.Repeat([]link{{Code: noCode}}, maxLinks+1)...),
	} {
		if newThread(NewStore()).Read(record) {
			t.Errorf("%s: the record was taken", name)
		}
	}
}

func FuzzRecords(f *testing.F) {
	for minor := range int32(3) {
		f.Add(9+minor, slices.Concat(append(describeCode(1, "f"), describeStack(1, link{Code: 1, Offset: 4}))...))
	}
	f.Fuzz(func(t *testing.T, minor int32, ring []byte) {
		thread := newThread(NewStore())
		thread.process.facts.Layout.Minor = minor
		for len(ring) >= 8 {
			size := min(max(int(binary.NativeEndian.Uint16(ring[2:]))&^7, 8), len(ring))
			thread.Read(slices.Clone(ring[:size]))
			ring = ring[size:]
		}
		if stack, _ := thread.Stack(1); stack != nil && len(stack.Splice(nil)) == 0 {
			t.Error("a stack has no frame")
		}
	})
}

func BenchmarkReadStack(b *testing.B) {
	thread := newThread(NewStore())
	var links []link
	for number := range uint16(30) {
		readAll(b, thread, describeCode(number, string(rune('a'+number)))...)
		links = append(links, link{Code: number, Entry: number % 2})
	}
	record := describeStack(1, links...)
	for b.Loop() {
		thread.Read(record)
	}
}
