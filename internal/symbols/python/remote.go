package python

import (
	"encoding/binary"

	"gpublame/internal/symbols/stacks"
)

// A system call costs far more than copying this much, and a thread's frames, or
// a module's code objects, lie close together.
const pageSize, mostPages = 4096, 256

// remote reads another process's memory, as it was since the last reset. After
// one failure every read gives zeros.
type remote struct {
	tid    int // a live thread; the first may have ended
	failed bool
	pages  map[uint64][]byte // by address
	spare  [][]byte
}

// object is the start of a structure. It is valid until the next reset.
type object []byte

func (r *remote) reset(tid int) {
	for _, page := range r.pages {
		r.spare = append(r.spare, page)
	}
	clear(r.pages)
	r.tid, r.failed = tid, false
}

func (r *remote) read(address uint64, size int) object {
	if r.failed = r.failed || size < 0 || size > maxLineTable; r.failed || size == 0 {
		return nil
	}
	offset := int(address % pageSize)
	start := address - uint64(offset)
	page := r.pages[start]
	if offset+size > pageSize || page == nil && len(r.pages) == mostPages {
		return r.fetch(address, make([]byte, size))
	}
	if page == nil {
		if last := len(r.spare) - 1; last >= 0 {
			page, r.spare = r.spare[last], r.spare[:last]
		} else {
			page = make([]byte, pageSize)
		}
		r.pages[start] = page
		if r.fetch(start, page) == nil {
			return nil
		}
	}
	return page[offset : offset+size]
}

func (r *remote) fetch(address uint64, into []byte) []byte {
	read, _ := stacks.ReadMemory(r.tid, address, into)
	if r.failed = read != len(into); r.failed {
		return nil
	}
	return into
}

func (r *remote) pointer(address uint64, offset int32) uint64 {
	return r.read(address+uint64(offset), 8).pointer(0)
}

// number gives 0 for a field that lies outside the copy.
func (o object) number(offset int32, size int) uint64 {
	var padded [8]byte
	if offset >= 0 && int(offset)+size <= len(o) {
		copy(padded[:size], o[offset:])
	}
	return binary.LittleEndian.Uint64(padded[:])
}

func (o object) pointer(offset int32) uint64 { return o.number(offset, 8) }

func (o object) int32(offset int32) int32 { return int32(o.number(offset, 4)) }
