package shared

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
)

// writer writes a ring as ring.c does. Each record holds one number.
type writer struct {
	layout *Layout
	slot   int
	chunk  *Chunk
}

func (w *writer) write(number uint32, size int) {
	if w.chunk == nil || int(w.chunk.Used)+size > len(w.chunk.Data) {
		w.grow()
	}
	record := w.chunk.Data[w.chunk.Used:]
	*(*Header)(unsafe.Pointer(&record[0])) = Header{Kind: RecordCall, Size: uint16(size)}
	binary.NativeEndian.PutUint32(record[4:], number)
	atomic.AddUint32(&w.chunk.Used, uint32(size))
}

func (w *writer) grow() {
	link := &w.layout.Threads[w.slot].First_chunk
	if w.chunk != nil {
		link = &w.chunk.Next
	}
	for index := 0; ; index = (index + 1) % len(w.layout.Chunks) {
		if bit := uint64(1) << (index % 64); atomic.OrUint64(&w.layout.Chunk_taken[index/64], bit)&bit == 0 {
			w.chunk = &w.layout.Chunks[index]
			atomic.StoreUint32(link, uint32(index+1))
			return
		}
	}
}

func drain(ring *Ring) (numbers []uint32) {
	ring.Drain(func(_ uint16, record []byte) { numbers = append(numbers, binary.NativeEndian.Uint32(record[4:])) })
	return numbers
}

func wantDrained(t *testing.T, ring *Ring, want ...uint32) {
	t.Helper()
	if got := drain(ring); !slices.Equal(got, want) {
		t.Errorf("Drain gave %v, want %v", got, want)
	}
}

func takenChunks(layout *Layout) (count int) {
	for _, word := range layout.Chunk_taken {
		count += bits.OnesCount64(word)
	}
	return count
}

// Three records of this size fill a chunk exactly.
const third = len(Chunk{}.Data) / 3

func TestEachRecordIsReadOnceAndItsChunkGivenBack(t *testing.T) {
	layout := newLayout(t)
	w, ring := &writer{layout: layout, slot: 5}, layout.Ring(5)
	wantDrained(t, ring)
	w.write(1, 8)
	wantDrained(t, ring, 1)
	wantDrained(t, ring)
	for number := range uint32(6) {
		w.write(2+number, third)
	}
	if got := takenChunks(layout); got != 3 {
		t.Fatalf("the writer took %d chunks, want 3", got)
	}
	wantDrained(t, ring, 2, 3, 4, 5, 6, 7)
	if got := takenChunks(layout); got != 1 {
		t.Errorf("%d chunks are taken, want only the writer's", got)
	}
	layout.Threads[5].State = SlotExited
	ring.Release()
	if got, state := takenChunks(layout), layout.Threads[5].State; got != 0 || state != SlotFree || ring.Damaged {
		t.Errorf("after Release, chunks = %d, state = %d, damaged = %t; want none, free and false", got, state, ring.Damaged)
	}
}

func TestARecordThatWasNeverFinishedIsNotRead(t *testing.T) {
	layout := newLayout(t)
	w, ring := &writer{layout: layout}, layout.Ring(0)
	w.write(1, 16)
	w.write(2, 16)
	w.chunk.Used -= 16
	wantDrained(t, ring, 1)
	if ring.Damaged {
		t.Error("the ring is called damaged")
	}
}

func TestReadersKeepUpWithWritersThatShareThePool(t *testing.T) {
	const threads, records = 3, 20_000
	layout := newLayout(t)
	var writers sync.WaitGroup
	defer writers.Wait()
	var rings []*Ring
	for slot := range threads {
		rings = append(rings, layout.Ring(slot))
		writers.Go(func() {
			w := &writer{layout: layout, slot: slot}
			for number := range uint32(records) {
				w.write(number, 8+8*int(number%100))
			}
		})
	}
	var next [threads]uint32
	for deadline := time.Now().Add(time.Minute); slices.Min(next[:]) < records; runtime.Gosched() {
		for slot, ring := range rings {
			for _, number := range drain(ring) {
				if number != next[slot] {
					t.Fatalf("ring %d gave record %d, want %d", slot, number, next[slot])
				}
				next[slot]++
			}
		}
		if time.Now().After(deadline) {
			t.Fatalf("the rings gave %v records, want %d each", next, records)
		}
	}
}

func TestADamagedChunkIsPassedOver(t *testing.T) {
	for name, size := range map[string]uint16{"empty": 0, "unaligned": 12, "too long": 0xfff8} {
		t.Run(name, func(t *testing.T) {
			layout := newLayout(t)
			w, ring := &writer{layout: layout}, layout.Ring(0)
			for number := range uint32(4) {
				w.write(number, third)
			}
			(*Header)(unsafe.Pointer(&layout.Chunks[0].Data[third])).Size = size
			wantDrained(t, ring, 0, 3)
			if !ring.Damaged {
				t.Error("the ring is not called damaged")
			}
		})
	}
}

func TestBadLinksEndTheDrain(t *testing.T) {
	for name, link := range map[string]uint32{"to itself": 1, "out of range": uint32(len(Layout{}.Chunks)) + 1} {
		t.Run(name, func(t *testing.T) {
			layout := newLayout(t)
			w := &writer{layout: layout}
			w.write(7, 8)
			w.chunk.Next = link
			wantDrained(t, layout.Ring(0), 7)
		})
	}
}

func TestScribbledRingsGiveOnlyWellFormedRecords(t *testing.T) {
	const chunks = 4
	layout, random := newLayout(t), rand.New(rand.NewPCG(1, 2))
	for range 500 {
		clear(layout.Chunks[:chunks])
		clear(layout.Chunk_taken[:])
		w, ring := &writer{layout: layout}, layout.Ring(0)
		for number := range uint32(100) {
			w.write(number, 1024)
		}
		for range 3 {
			chunk := &layout.Chunks[random.IntN(chunks)]
			words := []*uint32{&layout.Threads[0].First_chunk, &chunk.Used, &chunk.Next, (*uint32)(unsafe.Pointer(&chunk.Data[1024*random.IntN(31)]))}
			*words[random.IntN(len(words))] = random.Uint32() >> random.IntN(32)
			ring.Drain(func(_ uint16, record []byte) {
				if len(record) < 8 || len(record)%8 != 0 || uintptr(unsafe.Pointer(&record[0]))%8 != 0 {
					t.Fatalf("got a record of %d bytes at %p", len(record), record)
				}
			})
		}
		ring.Release()
	}
}

func TestDecodeRefusesAShortRecord(t *testing.T) {
	size := int(unsafe.Sizeof(NameRecord{}))
	record := make([]byte, size+8)
	if _, rest, ok := Decode[NameRecord](record); !ok || len(rest) != 8 {
		t.Errorf("Decode left %d bytes, ok = %t; want 8 and true", len(rest), ok)
	}
	if _, _, ok := Decode[NameRecord](record[:size-1]); ok {
		t.Error("Decode took a record that is a byte short")
	}
}

func BenchmarkDrain(b *testing.B) {
	const records = 10_000
	layout := newLayout(b)
	w, ring := &writer{layout: layout}, layout.Ring(0)
	for b.Loop() {
		b.StopTimer()
		for number := range uint32(records) {
			w.write(number, int(unsafe.Sizeof(CallRecord{})))
		}
		b.StartTimer()
		ring.Drain(func(uint16, []byte) {})
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
}
