package madeup

import (
	"math/rand/v2"

	"gpublame/attribution/event"
	"gpublame/internal/recording"
)

// Endless is a run of any number of short steps, whose events are made as they are read.
// A step launches a few kernels, not always as many, and reads a result back. One in 1,000 stalls.
type Endless struct {
	Steps int64
	// A server waits for each request, and starts a thread and a stream for it. Otherwise the
	// steps are those of a rank that trains, and each has a collective.
	Serves bool
}

// The stacks of an endless run.
const (
	layerStack event.StackID = 1 + iota
	extraStack
	reduceStack
	readStack
	streamStack
	hostStack
	stallStack
	acceptStack
)

const computeKernel, reduceKernel event.KernelID = 1, 2

func (e Endless) catalog() event.Catalog {
	c := event.Catalog{
		Kernels: []event.Kernel{{Name: "gemm"}, {Name: "ncclDevKernel_AllReduce"}},
		Groups:  []event.Group{{Process: "python", Thread: "main", Rank: "0"}},
		Devices: []event.Device{{Label: "cuda:0", Name: "Big GPU"}},
	}
	add := func(function, file string, line int64) event.LocationID {
		c.Locations = append(c.Locations, event.Location{Lines: []event.Line{{Function: function, File: file, Line: line}}})
		return event.LocationID(len(c.Locations))
	}
	root := add("<module>", "/src/app.py", 99)
	for i, inner := range []string{"cudaLaunchKernel", "cudaLaunchKernel", "cudaLaunchKernel", "cudaStreamSynchronize", "cudaStreamCreate", "prepare", "save", "accept"} {
		file := "/src/app.py"
		if event.StackID(i+1) < hostStack {
			file = ""
		}
		c.Stacks = append(c.Stacks, event.Stack{Locations: []event.LocationID{add(inner, file, 0), add("main", "/src/app.py", int64(10+i)), root}})
	}
	return c
}

// Chunks yields the run in passes of 10 ms, and reuses the chunk.
func (e Endless) Chunks(yield func(*recording.Chunk) bool) {
	run := event.Run{Program: "python", UsedCUDA: true, Start: Ms, End: Ms}
	chunk := recording.Chunk{Catalog: e.catalog(), Run: &run}
	w := endlessWriter{Endless: e, Rand: rand.New(rand.NewPCG(0, 2)), Batch: &chunk.Events, now: run.Start, thread: 1}
	w.Coverage = []event.CoverageChange{{Time: run.Start, Process: 1, Coverage: event.FullTiming}}
	w.Threads = []event.Thread{{ID: 1, Process: 1, Group: 1}}
	for step := int64(0); step < e.Steps; {
		for until := w.now + 10*Ms; step < e.Steps && w.now < until; step++ {
			w.step(step)
		}
		if w.Watermark = w.now; !yield(&chunk) {
			return
		}
		chunk = recording.Chunk{Events: event.Batch{Calls: w.Calls[:0], Notes: w.Notes[:0], Work: w.Work[:0], Samples: w.Samples[:0]}}
	}
	run.End = w.now
	yield(&recording.Chunk{Run: &run})
}

type endlessWriter struct {
	Endless
	*rand.Rand
	*event.Batch
	thread             event.ThreadID
	correlation        uint32
	now, done, sampled int64
}

func (w *endlessWriter) step(number int64) {
	if w.Serves {
		w.host(100*us+w.Int64N(400*us), event.Sample{Thread: 1, Stack: acceptStack, State: event.Blocked, OnPeer: true, OnRequest: true})
		w.thread++
		w.Threads = append(w.Threads, event.Thread{ID: w.thread, Process: 1, Group: 1})
		w.call(event.Call{Op: event.OpStreamCreate, Stack: streamStack, Other: w.stream()}, 3*us)
	}
	w.host(20*us+w.Int64N(60*us), event.Sample{Thread: w.thread, Stack: hostStack, State: event.Running})
	if number%1000 == 500 {
		w.host(20*Ms+w.Int64N(20*Ms), event.Sample{Thread: w.thread, Stack: stallStack, State: event.Running})
	}
	w.launch(layerStack, computeKernel)
	for range w.IntN(3) {
		w.launch(extraStack, computeKernel)
	}
	if !w.Serves {
		w.launch(reduceStack, reduceKernel)
	}
	w.call(event.Call{Op: event.OpStreamSync, Stack: readStack}, max(0, w.done-w.now)+4*us)
	if w.Serves {
		w.call(event.Call{Op: event.OpStreamDestroy, Stack: streamStack}, 3*us)
		w.Exits = append(w.Exits, event.ThreadExit{Time: w.now, Thread: w.thread})
	}
}

func (w *endlessWriter) stream() uint64 { return 0x1000 + uint64(w.thread) }

// host lets time pass, with a sample every 4 ms.
func (w *endlessWriter) host(length int64, sample event.Sample) {
	for end := w.now + length; w.sampled+4*Ms < end; {
		w.sampled = max(w.sampled+4*Ms, w.now)
		sample.Time, sample.Weight = w.sampled, 4*Ms
		w.Samples = append(w.Samples, sample)
	}
	w.now += length
}

func (w *endlessWriter) call(call event.Call, length int64) {
	call.Start, call.End, call.Thread, call.Context, call.Device, call.Stream = w.now, w.now+length, w.thread, 1, 1, w.stream()
	w.Calls, w.now = append(w.Calls, call), call.End+us
}

func (w *endlessWriter) launch(stack event.StackID, kernel event.KernelID) {
	w.correlation++
	w.Notes = append(w.Notes, event.Note{Time: w.now + 1, Thread: w.thread, Correlation: w.correlation})
	w.call(event.Call{Op: event.OpKernel, Stack: stack, Kernel: kernel}, 3*us)
	start := max(w.now+2*us, w.done+us)
	w.done = start + 20*us + w.Int64N(80*us)
	w.Work = append(w.Work, event.Work{Start: start, End: w.done, Process: 1, Device: 1, Correlation: w.correlation, Kernel: kernel})
}
