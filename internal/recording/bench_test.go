package recording

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"gpublame/attribution/event"
)

// busyProgram launches a kernel about every microsecond, from a loop over its
// stacks, with random times. Each launch has a note and a GPU record.
type busyProgram struct {
	random                   *rand.Rand
	threads, stacks, kernels uint32
	launches                 uint32
	host, device             int64
}

func newBusyProgram(seed uint64, threads, stacks, kernels uint32) *busyProgram {
	return &busyProgram{random: rand.New(rand.NewPCG(seed, 0)), threads: threads, stacks: stacks, kernels: kernels, host: 1e15}
}

// names is the chunk that defines what the others use.
func (p *busyProgram) names() *Chunk {
	chunk := &Chunk{Catalog: event.Catalog{
		Stacks:  make([]event.Stack, p.stacks),
		Kernels: make([]event.Kernel, p.kernels),
		Devices: make([]event.Device, 1),
	}}
	for i := range p.threads {
		chunk.Events.Threads = append(chunk.Events.Threads, event.Thread{ID: event.ThreadID(i + 1), Process: 1})
	}
	return chunk
}

func (p *busyProgram) next(calls int) *Chunk {
	var b event.Batch
	for i := range calls {
		p.launches++
		site := p.launches * 7919 % p.stacks
		thread := event.ThreadID(1 + uint32(i)*p.threads/uint32(calls))
		kernel := event.KernelID(1 + site*site%p.kernels)
		start := p.host + 100 + p.random.Int64N(200)
		p.host = start + 500 + p.random.Int64N(600)
		workStart := max(p.device, p.host) + 32*p.random.Int64N(8)
		p.device = workStart + 32*(10+p.random.Int64N(30))
		b.Calls = append(b.Calls, event.Call{
			Start: start, End: p.host, Context: 0x5555_0000_1000, Stream: 0x5555_0100_0000 + uint64(site%4)*0x2340,
			Thread: thread, Stack: event.StackID(1 + site), Kernel: kernel, Device: 1, Op: event.OpKernel,
		})
		b.Notes = append(b.Notes, event.Note{Time: start + 50 + p.random.Int64N(50), Thread: thread, Correlation: p.launches})
		b.Work = append(b.Work, event.Work{
			Start: workStart, End: p.device, Process: 1, Correlation: p.launches, Kernel: kernel, Device: 1,
		})
	}
	b.Watermark = p.host
	return &Chunk{Events: b}
}

const benchmarkCalls = 1_000_000

// The target is 10 million events a second each way, at a few bytes an event.
func BenchmarkRecording(b *testing.B) {
	for _, size := range []struct {
		name  string
		calls int
	}{{"10", 10}, {"1000", 1000}, {"100000", 100_000}} {
		program := newBusyProgram(1, 4, 1000, 100)
		chunks := []*Chunk{program.names()}
		for range benchmarkCalls / size.calls {
			chunks = append(chunks, program.next(size.calls))
		}
		file := write(b, chunks...)
		report := func(b *testing.B) {
			b.ReportMetric(3*benchmarkCalls*float64(b.N)/1e6/b.Elapsed().Seconds(), "Mevents/s")
			b.ReportMetric(float64(len(file))/(3*benchmarkCalls), "bytes/event")
		}
		b.Run("write/calls="+size.name, func(b *testing.B) {
			for b.Loop() {
				w, err := NewWriter(io.Discard)
				must(b, err)
				for _, chunk := range chunks {
					_ = w.Write(chunk) // Close tells
				}
				must(b, w.Close())
			}
			report(b)
		})
		b.Run("read/calls="+size.name, func(b *testing.B) {
			for b.Loop() {
				r, err := NewReader(bytes.NewReader(file))
				for err == nil {
					_, err = r.Next()
				}
				if !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			}
			report(b)
		})
	}
}
