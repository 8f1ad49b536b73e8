package shared

import (
	"sync/atomic"
	"unsafe"
)

// Ring reads the records of one thread.
type Ring struct {
	layout *Layout
	slot   *ThreadSlot
	link   uint32 // the current chunk's index plus 1
	offset uint32

	// Damaged says that the ring held something that is not a record. What was
	// left of that chunk has been passed over.
	Damaged bool
}

// Ring returns a reader for the thread in a slot.
func (l *Layout) Ring(slot int) *Ring {
	return &Ring{layout: l, slot: &l.Threads[slot]}
}

// Drain calls visit for every record that was whole when it began. A record's
// bytes are 8-aligned, and valid only during the call.
func (r *Ring) Drain(visit func(kind uint16, record []byte)) {
	if r.link == 0 && !r.follow(atomic.LoadUint32(&r.slot.First_chunk)) {
		return
	}
	// Counting first keeps a reader that is behind from chasing the writer for good.
	for more := r.chunksAhead(); ; more-- {
		chunk := &r.layout.Chunks[r.link-1]
		// The link is loaded first: once it is set, the count of bytes is final.
		next := atomic.LoadUint32(&chunk.Next)
		r.read(chunk.Data[:min(atomic.LoadUint32(&chunk.Used), uint32(len(chunk.Data)))], visit)
		done := r.link
		if more == 0 || !r.follow(next) {
			return
		}
		r.layout.free(done)
	}
}

// chunksAhead counts the links from the current chunk on, even if they form a circle.
func (r *Ring) chunksAhead() (count int) {
	for link := r.link; count < len(r.layout.Chunks) && link-1 < uint32(len(r.layout.Chunks)); count++ {
		if link = atomic.LoadUint32(&r.layout.Chunks[link-1].Next); link == 0 {
			break
		}
	}
	return count
}

func (r *Ring) follow(link uint32) bool {
	if link == 0 {
		return false
	}
	if link > uint32(len(r.layout.Chunks)) {
		r.Damaged = true
		return false
	}
	r.link, r.offset = link, 0
	return true
}

func (r *Ring) read(data []byte, visit func(kind uint16, record []byte)) {
	for int(r.offset)+8 <= len(data) {
		rest := data[r.offset:]
		header := *(*Header)(unsafe.Pointer(&rest[0]))
		if header.Size == 0 || header.Size%8 != 0 || int(header.Size) > len(rest) {
			r.Damaged, r.offset = true, uint32(len(data))&^7
			return
		}
		visit(header.Kind, rest[:header.Size])
		r.offset += uint32(header.Size)
	}
}

// Release gives an exited thread's last chunk and its slot back to the process.
func (r *Ring) Release() {
	if r.link != 0 {
		r.layout.free(r.link)
	}
	atomic.StoreUint32(&r.slot.State, SlotFree)
}

func (l *Layout) free(link uint32) {
	index := link - 1
	atomic.StoreUint32(&l.Chunks[index].Used, 0)
	atomic.StoreUint32(&l.Chunks[index].Next, 0)
	atomic.AndUint64(&l.Chunk_taken[index/64], ^(uint64(1) << (index % 64)))
}

// Decode copies the fixed part out of a record, and returns what follows it.
func Decode[Record any](record []byte) (fixed Record, rest []byte, ok bool) {
	size := int(unsafe.Sizeof(fixed))
	if len(record) < size {
		return fixed, nil, false
	}
	return *(*Record)(unsafe.Pointer(&record[0])), record[size:], true
}

// ThreadCount returns how many slots have ever been used.
func (l *Layout) ThreadCount() int {
	return min(int(atomic.LoadUint32(&l.Status.Thread_count)), MaxThreads)
}

// HasThread reports whether the slot holds a thread, which may have exited.
func (s *ThreadSlot) HasThread() bool {
	state := atomic.LoadUint32(&s.State)
	return state == SlotLive || state == SlotExited
}

// HasExited reports whether the slot's thread will write no more.
func (s *ThreadSlot) HasExited() bool { return atomic.LoadUint32(&s.State) == SlotExited }
