package wrappers_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"gpublame/internal/capture/shared"
	"gpublame/internal/testkit/harness"
)

// ringReader reads what ring_writer.c writes, as the collector would, and checks each record.
type ringReader struct {
	t      *testing.T
	layout *shared.Layout
	rings  [shared.MaxThreads]*shared.Ring
	latest map[uint32]uint32 // by thread: its last record's number, plus 1
	count  uint64
}

func (r *ringReader) visit(kind uint16, record []byte) {
	word := binary.NativeEndian.Uint64(record[8:])
	for at := 16; at < len(record); at += 8 {
		if binary.NativeEndian.Uint64(record[at:]) != word {
			r.t.Fatalf("record %x is torn at byte %d of %d", word, at, len(record))
		}
	}
	thread, number := uint32(word>>32), uint32(word)
	if kind != shared.RecordCall || thread == 0 || number < r.latest[thread] {
		r.t.Fatalf("got record %d of thread %d, of kind %d, after %d others", number, thread, kind, r.latest[thread])
	}
	r.latest[thread] = number + 1
	r.count++
}

func (r *ringReader) pass() {
	for slot := range atomic.LoadUint32(&r.layout.Status.Thread_count) {
		state := atomic.LoadUint32(&r.layout.Threads[slot].State)
		if state != shared.SlotLive && state != shared.SlotExited {
			continue
		}
		if r.rings[slot] == nil {
			r.rings[slot] = r.layout.Ring(int(slot))
		}
		if r.rings[slot].Drain(r.visit); r.rings[slot].Damaged {
			r.t.Fatalf("ring %d is damaged", slot)
		}
		if state == shared.SlotExited {
			r.rings[slot].Release()
			r.rings[slot] = nil
		}
	}
}

// readWhileWritten gives the writers a pool of this many chunks, and kills them if
// killAfter records have been read.
func readWhileWritten(t *testing.T, chunks int, killAfter uint64, arguments ...string) *ringReader {
	fd, err := unix.MemfdCreate("rings", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		t.Fatal(err)
	}
	file := os.NewFile(uintptr(fd), "rings")
	_ = file.Truncate(int64(unsafe.Sizeof(shared.Layout{})))
	_, _ = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK)
	ours, _ := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	memory, err := shared.Map(ours)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(memory.Close)
	for chunk := chunks; chunk < len(memory.Chunks); chunk++ {
		memory.Chunk_taken[chunk/64] |= 1 << (chunk % 64)
	}
	pool := memory.Chunk_taken

	library, _ := builtLibrary(t)
	writer := harness.Bare(t, harness.Compile(t, "ring_writer.c", "-I"+filepath.Dir(library)), arguments...)
	writer.ExtraFiles = []*os.File{file}
	writer.Start()
	_ = file.Close()
	reader := &ringReader{t: t, layout: memory.Layout, latest: map[uint32]uint32{}}
	for ; !memory.Abandoned(); runtime.Gosched() {
		if reader.pass(); killAfter > 0 && reader.count > killAfter {
			_ = writer.Process.Kill()
		}
	}
	reader.pass()
	if run := writer.Wait(); killAfter == 0 && (run.Status != 0 || !slices.Equal(memory.Chunk_taken[:], pool[:])) || killAfter > 0 && run.Signal != unix.SIGKILL {
		t.Errorf("got %v, with the chunks %x taken", run, memory.Chunk_taken[0])
	}
	return reader
}

//gpublame:also sanitizers
func TestEveryRecordIsReadWholeAndInOrderOrCountedAsLost(t *testing.T) {
	const waves, threads, records = 40, 6, 400
	for _, chunks := range []int{4, 16, len(shared.Layout{}.Chunks)} {
		t.Run(fmt.Sprint(chunks, " chunks"), func(t *testing.T) {
			// Whether the smallest pool ever runs dry is up to the scheduler. Every run must add up.
			for range 10 {
				reader := readWhileWritten(t, chunks, 0, fmt.Sprint(waves), fmt.Sprint(threads), fmt.Sprint(records))
				lost := reader.layout.Status.Lost_records
				t.Logf("%d records were read and %d lost", reader.count, lost)
				if reader.count+lost != waves*threads*records || reader.count == 0 || chunks > 16 && lost != 0 {
					t.Fatalf("want %d in all, with losses only from a small pool", waves*threads*records)
				}
				if chunks > 4 || lost > 0 {
					return
				}
			}
			t.Error("the smallest pool never lost a record")
		})
	}
}

func TestAWriterThatIsKilledLeavesNoTornRecord(t *testing.T) {
	for round := range uint64(10) {
		readWhileWritten(t, 32, 100+500*round, "1", "4", "1000000000")
	}
}
