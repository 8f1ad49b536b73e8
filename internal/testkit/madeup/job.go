package madeup

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"gpublame/attribution/event"
	"gpublame/internal/recording"
)

// Job is a large PyTorch-like run, for timing what reads one. Each thread goes round
// the launch stacks, which are 60 to 100 frames deep, and syncs at one in fifty.
type Job struct {
	Threads, Stacks, Events int
}

const (
	jobKernels = 400
	syncEvery  = 50
	us         = 1000
)

// Record writes the job's recording.
func (j Job) Record(out io.Writer) error {
	w, err := recording.NewWriter(out)
	if err != nil {
		return err
	}
	run := event.Run{Program: "python", UsedCUDA: true, Start: Ms, End: Ms}
	chunk := recording.Chunk{Catalog: j.catalog(), Run: &run}
	s := schedule{Job: j, Rand: rand.New(rand.NewPCG(0, 1)), batch: &chunk.Events}
	s.batch.Coverage = []event.CoverageChange{{Time: run.Start, Process: 1, Coverage: event.FullTiming}}
	threads := make([]jobThread, j.Threads)
	for i := range threads {
		threads[i] = jobThread{id: event.ThreadID(i + 1), now: run.Start, next: s.IntN(j.Stacks)}
		s.batch.Threads = append(s.batch.Threads, event.Thread{ID: threads[i].id, Process: 1, Group: 1})
	}
	// CUPTI is flushed ten times a second.
	const pass, flush = 10 * Ms, 100 * Ms
	for until, events := run.Start, 0; events < j.Events && err == nil; until += pass {
		for i := range threads {
			for t := &threads[i]; t.now < until; run.End = max(run.End, t.now, t.done) {
				s.step(t)
			}
		}
		b := s.batch
		b.Watermark, events = max(0, until-until%flush-flush), events+len(b.Calls)+len(b.Notes)+len(b.Work)+len(b.Samples)
		err = w.Write(&chunk)
		chunk = recording.Chunk{Events: event.Batch{Calls: b.Calls[:0], Notes: b.Notes[:0], Work: b.Work[:0], Samples: b.Samples[:0]}}
	}
	_ = w.Write(&recording.Chunk{Run: &run})
	return w.Close()
}

type schedule struct {
	Job
	*rand.Rand
	batch       *event.Batch
	correlation uint32
}

type jobThread struct {
	id                 event.ThreadID
	next               int // among the stacks
	now, done, sampled int64
}

// step adds some host work, and a call.
func (s *schedule) step(t *jobThread) {
	// The threads share 16 processors.
	crowd := int64(1 + s.Threads/16)
	stack := event.StackID(t.next + 1)
	if t.now += crowd * (us + s.Int64N(15*us)); t.now-t.sampled > crowd*4*Ms {
		t.sampled = t.now - 1
		s.batch.Samples = append(s.batch.Samples, event.Sample{
			Time: t.sampled, Weight: 4 * Ms, Thread: t.id, State: event.Running,
			Stack: event.StackID(s.Stacks + 1 + s.IntN(s.sampledStacks())),
		})
	}
	call := event.Call{Start: t.now, End: t.now + 3*us, Thread: t.id, Stack: stack, Context: 1, Device: 1, Stream: 0x1000 + uint64(t.id%32)}
	if t.next%syncEvery == 0 {
		call.Op, call.End = event.OpStreamSync, max(t.now, t.done)+4*us
	} else {
		s.correlation += 1 + s.Uint32N(9)
		call.Op, call.Kernel = event.OpKernel, event.KernelID(1+t.next%jobKernels)
		start := max(call.End+3*us, t.done+us)
		t.done = start + us + s.Int64N(int64(1+t.next%40)*us)
		s.batch.Notes = append(s.batch.Notes, event.Note{Time: call.Start + 1, Thread: t.id, Correlation: s.correlation})
		s.batch.Work = append(s.batch.Work, event.Work{Start: start, End: t.done, Process: 1, Device: 1, Correlation: s.correlation, Kernel: call.Kernel})
	}
	s.batch.Calls, t.now, t.next = append(s.batch.Calls, call), call.End, (t.next+1)%s.Stacks
}

func (j Job) sampledStacks() int { return 1 + j.Stacks/5 }

// catalog has the stacks that call CUDA, and then those that are sampled. A stack is
// one of many paths through a model, and below it the frames of one of few operators.
func (j Job) catalog() event.Catalog {
	c := event.Catalog{
		Modules: []event.Module{{Path: Torch + "lib/libtorch_cpu.so"}},
		Groups:  []event.Group{{Process: "python", Thread: "main"}},
		Devices: []event.Device{{Label: "cuda:0", Name: "Big GPU"}},
	}
	add := func(module event.ModuleID, line event.Line) event.LocationID {
		c.Locations = append(c.Locations, event.Location{Module: module, Address: uint64(module) * uint64(0x1000+40*len(c.Locations)), Lines: []event.Line{line}})
		return event.LocationID(len(c.Locations))
	}
	native := func(name string) event.LocationID {
		return add(1, event.Line{Function: name, SystemName: fmt.Sprintf("_ZN%d%sERKN2at6TensorES3_RKN3c106ScalarE", len(name), name)})
	}
	random := rand.New(rand.NewPCG(0, 0))
	launch, sync := add(0, event.Line{Function: "cudaLaunchKernel"}), add(0, event.Line{Function: "cudaStreamSynchronize"})
	callImpl := add(0, event.Line{Function: "Module._call_impl", File: Torch + "nn/modules/module.py", Line: 1790})
	operators := make([][]event.LocationID, jobKernels)
	for i := range operators {
		name := fmt.Sprintf("at::native::vectorized_elementwise_kernel<4, at::native::Functor%d<float>>", i)
		c.Kernels = append(c.Kernels, event.Kernel{Name: name, SystemName: "_ZN" + name})
		for depth := range 35 + random.IntN(21) {
			operators[i] = append(operators[i], native(fmt.Sprintf("c10::impl::wrap_kernel_functor_unboxed_<op%d, layer%d>::call", i, depth)))
		}
		operators[i] = append(operators[i], native(fmt.Sprintf("at::_ops::op%d::call", i)))
	}
	var path []event.LocationID // innermost first
	for i := range j.Stacks {
		if i%7 == 0 {
			// The program returns from a few modules, and calls others.
			path = path[min(len(path), 2+2*int(random.ExpFloat64()*2)):]
			for depth := 24 + 2*random.IntN(10); len(path) < depth; {
				n := random.IntN(1 + j.Stacks/20)
				line := event.Line{Function: fmt.Sprintf("Block%d.forward", n), File: fmt.Sprintf("/src/model/part%d.py", n%200), Line: int64(10 + 3*n + random.IntN(3))}
				path = slices.Concat([]event.LocationID{add(0, line), callImpl}, path)
			}
		}
		call := launch
		if i%syncEvery == 0 {
			call = sync
		}
		c.Stacks = append(c.Stacks, event.Stack{Locations: slices.Concat([]event.LocationID{call}, operators[i%jobKernels], path)})
	}
	for range j.sampledStacks() {
		frames := c.Stacks[random.IntN(j.Stacks)].Locations
		inside := native(fmt.Sprintf("at::detail::helper%d", random.IntN(2000)))
		c.Stacks = append(c.Stacks, event.Stack{Locations: slices.Concat([]event.LocationID{inside}, frames[1+random.IntN(35):])})
	}
	return c
}
