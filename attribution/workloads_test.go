package attribution_test

import (
	"gpublame/attribution/event"
)

// feeder writes an endless run, and hands it on as the collector does: in batches
// of some thousand events, with a watermark one batch behind.
type feeder struct {
	add    func(*event.Batch)
	batch  event.Batch
	events int
	now    int64
	began  int64 // the batch
	// The watermark moves only in whole periods of this length, as CUPTI is flushed.
	period int64

	process     event.ProcessID
	thread      event.ThreadID // the one that is calling
	threads     event.ThreadID
	context     uint64
	correlation uint32
	timed       bool
	sites       int64            // that launch, among them, 50 kernels
	done        map[uint64]int64 // by stream
	random      uint64
}

// workload sets a run up, and returns one round of it.
type workload func(*feeder) (round func())

func newFeeder(add func(*event.Batch), timed bool, sites int64) *feeder {
	f := &feeder{add: add, now: ms, period: 1, timed: timed, sites: sites, context: 0xc0, done: map[uint64]int64{}}
	f.startProcess()
	return f
}

// feed runs rounds until this many more events have been handed on.
func (f *feeder) feed(round func(), events int) {
	for goal := f.events + events; f.events < goal; {
		round()
		b := &f.batch
		if size := len(b.Calls) + len(b.Notes) + len(b.Work) + len(b.Samples); size >= 16384 {
			b.Watermark, f.began, f.events = f.began-f.began%f.period, f.now, f.events+size
			f.add(b)
			*b = event.Batch{Calls: b.Calls[:0], Notes: b.Notes[:0], Work: b.Work[:0], Samples: b.Samples[:0]}
		}
	}
}

// upTo returns a number below the limit that is hard to predict, and cheap.
func (f *feeder) upTo(limit int64) int64 {
	f.random = f.random*6364136223846793005 + 1442695040888963407
	return int64(f.random >> 32 * uint64(limit) >> 32)
}

func (f *feeder) startProcess() {
	if f.process++; f.timed {
		f.cover(event.FullTiming)
	}
	f.startThread()
}

func (f *feeder) cover(coverage event.Coverage) {
	f.batch.Coverage = append(f.batch.Coverage, event.CoverageChange{Time: f.now, Process: f.process, Coverage: coverage})
}

func (f *feeder) startThread() {
	f.threads++
	f.thread, f.batch.Threads = f.threads, append(f.batch.Threads, event.Thread{ID: f.threads, Process: f.process, Group: 1})
}

func (f *feeder) exit() {
	f.batch.Exits = append(f.batch.Exits, event.ThreadExit{Time: f.now, Thread: f.thread})
}

func (f *feeder) call(call event.Call, length int64) {
	call.Start, call.End, call.Thread, call.Context, call.Device = f.now, f.now+length, f.thread, f.context, 1
	f.batch.Calls, f.now = append(f.batch.Calls, call), call.End+us
}

// submit makes a call whose work is to follow.
func (f *feeder) submit(call event.Call) {
	if f.correlation++; f.timed {
		f.batch.Notes = append(f.batch.Notes, event.Note{Time: f.now + 1, Thread: f.thread, Correlation: f.correlation})
	}
	f.call(call, 2*us)
}

func (f *feeder) ran(start, length int64, kernel event.KernelID, node uint32) (end int64) {
	if f.timed {
		f.batch.Work = append(f.batch.Work, event.Work{
			Start: start, End: start + length, Process: f.process, Correlation: f.correlation, Kernel: kernel, Device: 1, Node: node,
		})
	}
	return start + length
}

func (f *feeder) launch(stream uint64, longest int64) {
	site := 1 + f.upTo(f.sites)
	kernel := event.KernelID(1 + site%50)
	f.submit(event.Call{Op: event.OpKernel, Stream: stream, Stack: event.StackID(site), Kernel: kernel})
	f.done[stream] = f.ran(max(f.now+3*us, f.done[stream]+us), 1+f.upTo(longest), kernel, 0)
}

func (f *feeder) sync(stream uint64) {
	f.call(event.Call{Op: event.OpStreamSync, Stream: stream, Stack: 1000}, max(0, f.done[stream]-f.now)+2*us)
}

func (f *feeder) sample(thread event.ThreadID, sample event.Sample) {
	sample.Time, sample.Weight, sample.Thread = f.now+f.upTo(us), 4*ms, thread
	f.batch.Samples = append(f.batch.Samples, sample)
}

// neverSyncs launches short kernels into one stream.
func neverSyncs(f *feeder) func() {
	return func() {
		for range 1000 {
			f.launch(streamA, 2*us)
		}
		f.sample(1, event.Sample{State: event.Running, Stack: event.StackID(2000 + f.upTo(100))})
	}
}

// fullQueue is a service that the GPU holds up in every launch.
func fullQueue(f *feeder) func() {
	return func() {
		for range 20 {
			f.launch(streamA, 100*us)
			f.now += 200 * us
			f.batch.Calls[len(f.batch.Calls)-1].End = f.now - us
		}
		f.now -= 10 * us
		f.sample(1, event.Sample{State: event.Running, Stack: 1})
		f.now += 10 * us
	}
}

func pingPong(f *feeder) func() {
	return func() {
		f.launch(streamA, 2*us)
		f.sync(streamA)
	}
}

// manyStreams keeps 64 streams busy, which now and then wait for each other.
func manyStreams(f *feeder) func() {
	return func() {
		var last int64
		for i := range uint64(64 * 20) {
			stream := 0x1000 + i%64
			if other := 0x1000 + uint64(f.upTo(64)); f.upTo(8) == 0 {
				f.call(event.Call{Op: event.OpEventRecord, Stream: other, Handle: cudaEvent}, us)
				f.call(event.Call{Op: event.OpEventWait, Stream: stream, Handle: cudaEvent}, us)
				f.done[stream] = max(f.done[stream], f.done[other])
			}
			f.launch(stream, 400*us)
			last = max(last, f.done[stream])
		}
		f.call(event.Call{Op: event.OpContextSync, Stack: 1000}, max(0, last-f.now)+2*us)
	}
}

// largeGraph replays 10,000 captured kernels, in some parallel branches.
func largeGraph(branches int) workload {
	const nodes = 10_000
	return func(f *feeder) func() {
		f.call(event.Call{Op: event.OpCaptureBegin, Stream: streamA}, us)
		for i := range nodes {
			f.call(event.Call{Op: event.OpKernel, Stream: streamA, Stack: event.StackID(1 + i%500), Kernel: event.KernelID(1 + i%50)}, us)
		}
		f.call(event.Call{Op: event.OpCaptureEnd, Stream: streamA, Other: executable}, us)
		ends := make([]int64, branches)
		return func() {
			f.submit(event.Call{Op: event.OpGraphLaunch, Stream: streamA, Handle: executable, Stack: 999})
			for i := range nodes {
				end := &ends[i%branches]
				*end = f.ran(max(*end, f.now)+us, us+f.upTo(10*us), event.KernelID(1+i%50), uint32(1+i))
				f.done[streamA] = max(f.done[streamA], *end)
			}
			f.sync(streamA)
		}
	}
}

// manyThreads has 1,000 threads that each launch into a stream of their own and
// wait for it, all at the same time.
func manyThreads(f *feeder) func() {
	const threads = 1000
	for range threads - 1 {
		f.startThread()
	}
	return func() {
		began := f.now
		for f.thread = 1; f.thread <= threads; f.thread++ {
			f.now = began + f.upTo(3*ms)
			f.sample(f.thread, event.Sample{State: event.Running, Stack: event.StackID(2000 + f.upTo(100))})
			stream := 0x1000 + uint64(f.thread)
			f.launch(stream, 300*us)
			f.launch(stream, 300*us)
			f.sync(stream)
		}
		f.now = began + 4*ms
	}
}

// crowdedStream has 100 threads that take turns on one stream, so that each wait
// covers a kernel of every thread.
func crowdedStream(f *feeder) func() {
	const threads = 100
	for range threads - 1 {
		f.startThread()
	}
	var returned [threads + 1]int64
	return func() {
		began := f.now
		for f.thread = 1; f.thread <= threads; f.thread++ {
			f.now = max(began, returned[f.thread])
			f.launch(streamA, 100*us)
			f.sync(streamA)
			returned[f.thread] = f.now
		}
		f.now = returned[1]
	}
}

// idleDevice has 100 threads, most of them blocked on the others, and no more work.
func idleDevice(f *feeder) func() {
	const threads = 100
	f.launch(streamA, us)
	for range threads - 1 {
		f.startThread()
	}
	return func() {
		for thread := event.ThreadID(1); thread <= threads; thread++ {
			sample := event.Sample{State: event.Blocked, OnPeer: true, Stack: 3000}
			if thread%25 == 0 {
				sample = event.Sample{State: event.Running, Stack: event.StackID(2000 + f.upTo(20))}
			}
			f.sample(thread, sample)
		}
		f.sync(streamA)
		f.now += 4 * ms
	}
}

func endlessPoll(f *feeder) func() {
	f.call(event.Call{Op: event.OpHostFunction, Stream: streamA}, us)
	return func() {
		f.sample(1, event.Sample{State: event.Running, Stack: 1000})
		f.call(event.Call{Op: event.OpStreamPoll, Stream: streamA, Status: event.NotReady, Stack: 1000}, us)
		f.now += 200 * us
	}
}

// comingAndGoing uses each thread, stream, event and graph once, and never a
// handle twice. Each stream waits for the one before it.
func comingAndGoing(f *feeder) func() {
	handle := uint64(0x1000)
	return func() {
		handle++
		f.startThread()
		f.call(event.Call{Op: event.OpStreamCreate, Other: handle}, us)
		f.call(event.Call{Op: event.OpEventWait, Stream: handle, Handle: handle - 1}, us)
		f.call(event.Call{Op: event.OpEventDestroy, Handle: handle - 1}, us)
		f.launch(handle, us)
		f.call(event.Call{Op: event.OpHostFunction, Stream: handle}, us)
		f.call(event.Call{Op: event.OpEventRecord, Stream: handle, Handle: handle}, us)
		f.call(event.Call{Op: event.OpEventPoll, Handle: handle, Status: event.NotReady}, us)
		f.call(event.Call{Op: event.OpCaptureBegin, Stream: handle}, us)
		f.call(event.Call{Op: event.OpCaptureEnd, Stream: handle, Other: handle}, us)
		f.call(event.Call{Op: event.OpGraphDestroy, Handle: handle}, us)
		f.call(event.Call{Op: event.OpStreamDestroy, Stream: handle}, 60*us)
		f.launch(event.PerThreadStream, us)
		f.sample(f.thread, event.Sample{State: event.Running, Stack: 2000})
		f.exit()
		delete(f.done, handle)
	}
}

func contextsComingAndGoing(f *feeder) func() {
	return func() {
		f.context++
		f.launch(event.PerThreadStream, us)
		f.call(event.Call{Op: event.OpEventRecord, Stream: event.PerThreadStream, Handle: f.context}, us)
		f.call(event.Call{Op: event.OpEventPoll, Handle: f.context, Status: event.NotReady}, us)
		f.call(event.Call{Op: event.OpContextDestroy, Handle: f.context}, 100*us)
	}
}

// processesComingAndGoing also has records and notes that come long after the end.
func processesComingAndGoing(f *feeder) func() {
	return func() {
		f.launch(streamA, us)
		f.call(event.Call{Op: event.OpKernel, Stream: streamB}, us)
		f.now += 10 * us
		f.cover(event.Ended)
		if long := f.now - 70*ms; f.process > 5000 {
			f.batch.Notes = append(f.batch.Notes, event.Note{Time: long, Thread: f.thread - 5000})
			f.batch.Work = append(f.batch.Work, event.Work{Start: long, End: long + 1, Process: f.process - 5000, Device: 1})
		}
		f.startProcess()
	}
}

// openingAndClosing pauses the recording, and the window, in every round.
func openingAndClosing(f *feeder) func() {
	return func() {
		f.batch.Window = append(f.batch.Window, event.WindowChange{Time: f.now, Delta: -1}, event.WindowChange{Time: f.now + us, Delta: 1})
		f.cover(event.Resumed)
		f.cover(event.PartialTiming)
		f.now += 2 * us
		f.launch(streamA, us)
	}
}

// losingRecords loses, in turn, a launch's call, its note, its record and its times.
func losingRecords(f *feeder) func() {
	if !f.timed {
		return neverSyncs(f)
	}
	return func() {
		b := &f.batch
		f.launch(streamA, us)
		b.Calls = b.Calls[:len(b.Calls)-1]
		f.launch(streamA, us)
		b.Notes = b.Notes[:len(b.Notes)-1]
		f.launch(streamB, us)
		b.Work = b.Work[:len(b.Work)-1]
		f.now += ms
		f.batch.Work = append(b.Work, event.Work{Process: f.process, Device: 1, Correlation: 1<<31 + f.correlation})
	}
}
