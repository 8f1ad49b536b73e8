package collect

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
	"gpublame/internal/capture/target"
	"gpublame/internal/symbols/python"
	"gpublame/internal/symbols/stacks"
)

// process is one program image that shares its memory.
type process struct {
	*Collector
	id       event.ProcessID
	label    string
	rank     string
	pid      int
	fate     target.Descendant
	memory   *shared.Memory
	unwinder *stacks.Unwinder
	python   *python.Process
	devices  []event.DeviceID // by ordinal

	slots          []*thread
	requestThreads requestThreads
	// CUPTI's notes can outlive their thread.
	byTID map[uint32]*thread

	coverage     event.Coverage
	coveredFrom  int64
	gpuWatermark int64
	resumedAt    int64
	lastHandover int64
	control      uint32 // as it was before the last drain
	isEstimated  bool   // its GPU times come from events
	madeCalls    bool
	hasLaunched  bool
	faulted      bool // on the GPU

	serving    map[siteKey]*serving
	nextLookUp atomic.Int64 // of sockets

	started []openRange // those of the whole process
}

func (c *Collector) newProcess(pid int, memory *shared.Memory) *process {
	c.ids.processes++
	name := unix.ByteSliceToString(memory.Status.Program[:])
	// Namesakes that run at the same time are numbered.
	label := name
	for n := 2; slices.ContainsFunc(c.processes, func(p *process) bool { return p.label == label && !p.memory.Abandoned() }); n++ {
		label = fmt.Sprintf("%s#%d", name, n)
	}
	return &process{
		label: label, rank: rankOf(memory),
		Collector: c, id: c.ids.processes, pid: pid, fate: target.Watch(pid), memory: memory,
		unwinder: stacks.NewUnwinder(pid, memory.Layout, c.files, c.stacks),
		python:   python.NewProcess(memory.Layout, c.pythonStacks),
		byTID:    map[uint32]*thread{},
	}
}

func rankOf(memory *shared.Memory) string {
	if digits := unix.ByteSliceToString(memory.Status.Rank[:]); digits != "" {
		return "r" + digits
	}
	return ""
}

// noteFirstCall takes up a rank that the process has set since it was first
// sampled. A thread's labels are fixed, so each goes on as a new one.
func (p *process) noteFirstCall(time int64) {
	p.madeCalls = true
	if rank := rankOf(p.memory); rank != p.rank {
		p.rank = rank
		for _, t := range p.slots {
			if t != nil {
				t.announceExit(time)
				t.announce()
			}
		}
	}
}

func (p *process) batch() *event.Batch { return &p.raw.chunk.Events }

// drain reads all rings, and returns the time before which nothing more can come.
// What it goes by is loaded first, so that the rings hold all that it promises.
func (p *process) drain() int64 {
	status := &p.memory.Status
	p.control = atomic.LoadUint32(&status.Control)
	timing := atomic.LoadUint32(&status.Timing)
	p.gpuWatermark = max(atomic.LoadInt64(&status.Gpu_watermark), atomic.LoadInt64(&status.Timing_start))
	watermark := int64(math.MaxInt64)
	if timing == shared.TimingOn {
		watermark = p.gpuWatermark
		// A runtime call's note is written a moment after its driver call has ended.
		if atomic.LoadUint32(&status.Runtime_notes) != 0 {
			watermark -= watermarkMargin
		}
	}

	p.findThreads()
	for index := 0; index < len(p.slots) && !p.memory.Overwritten(); index++ {
		t := p.slots[index]
		if t == nil {
			continue
		}
		exited := t.slot.HasExited()
		if start := atomic.LoadInt64(&t.slot.Call_start); start != 0 && !exited {
			p.oldestSeen = min(p.oldestSeen, start)
			if !t.noteIfOverdue(start) {
				watermark = min(watermark, start)
			}
		}
		t.drainRing()
		if exited {
			t.end(shared.Now())
			t.ring.Release()
			p.slots[index] = nil
		}
	}
	// What one thread marks for the others must not reach the namer after their calls.
	for _, t := range p.slots {
		if t != nil && t.marksProcess {
			t.drainRing()
		}
	}
	if len(p.byTID) > 2*len(p.slots) {
		maps.DeleteFunc(p.byTID, func(_ uint32, t *thread) bool { return t.endedAt != 0 && t.endedAt < p.clock.issued })
	}
	p.updateCoverage(timing)
	return watermark
}

func (p *process) findThreads() {
	for count := p.memory.ThreadCount(); len(p.slots) < count; {
		p.slots = append(p.slots, nil)
	}
	for index, t := range p.slots {
		if t == nil && p.memory.Threads[index].HasThread() {
			t = p.newThread(index)
			p.slots[index], p.byTID[t.tid] = t, t
		}
	}
}

func (p *process) threadOf(tid uint32) *thread {
	if t := p.byTID[tid]; t == nil || t.endedAt != 0 {
		p.findThreads()
	}
	return p.byTID[tid]
}

func (p *process) usesCUDA() bool { return atomic.LoadUint32(&p.memory.Status.Uses_cuda) != 0 }

// command tells the process whether to record, unless it has entered the chosen
// range since its rings were drained.
func (p *process) command(control uint32) {
	if p.control&shared.ControlMask != control {
		atomic.CompareAndSwapUint32(&p.memory.Status.Control, p.control, p.control&^shared.ControlMask|control)
	}
}

func (p *process) device(ordinal int) event.DeviceID {
	if ordinal < 0 || ordinal >= len(p.memory.Devices) {
		return 0
	}
	for len(p.devices) <= ordinal {
		p.devices = append(p.devices, 0)
	}
	if p.devices[ordinal] == 0 && ordinal < int(atomic.LoadUint32(&p.memory.Status.Device_count)) {
		p.devices[ordinal] = p.deviceID(p.memory.Devices[ordinal], ordinal)
	}
	return p.devices[ordinal]
}

func (p *process) updateCoverage(timing uint32) {
	status := &p.memory.Status
	p.followHandovers(timing)
	p.coverEstimates()
	if resumed := atomic.LoadInt64(&status.Resumed_at); resumed > p.resumedAt && p.plausible(resumed) {
		p.resumedAt = resumed
		p.batch().Coverage = append(p.batch().Coverage, event.CoverageChange{Time: resumed, Process: p.id, Coverage: event.Resumed})
	}
	if atomic.LoadUint64(&status.Lost_records)+atomic.LoadUint64(&status.Lost_gpu_records) > 0 {
		p.doubtRecordsFrom(p.clock.issued)
	}
}

func (p *process) cover(coverage event.Coverage, from int64) {
	p.coverage, p.coveredFrom = coverage, max(p.coveredFrom, min(from, shared.Now()), 1)
	p.batch().Coverage = append(p.batch().Coverage, event.CoverageChange{Time: p.coveredFrom, Process: p.id, Coverage: coverage})
}

func (p *process) doubtRecordsFrom(time int64) {
	if p.coverage == event.FullTiming {
		p.cover(event.PartialTiming, time)
	}
}

// overtake is told that the watermark has moved on without waiting.
func (p *process) overtake(watermark int64) {
	if p.gpuWatermark < watermark && !p.isEstimated {
		p.doubtRecordsFrom(p.gpuWatermark)
	}
}

// finish reads what is left of a process that has ended, or that outlives the run.
func (p *process) finish(now int64) {
	if !p.memory.Overwritten() {
		p.drain()
	}
	isSound := !p.memory.Overwritten()
	if !p.isEstimated {
		p.doubtRecordsFrom(p.gpuWatermark)
	}
	for _, t := range p.slots {
		if t != nil && isSound {
			t.addUnfinishedCall(now)
		}
		if t != nil {
			t.end(now)
		}
	}
	// One that only probes for a GPU may fail as it likes.
	if p.hasLaunched && p.pid != p.programPid {
		p.facts.noteEnd(p.fate.Outcome(), now)
	}
	p.fate.Close()
	p.requestThreads.close()
	p.window.leave(p.started, now, p.raw)
	if isSound {
		p.facts.add(&p.memory.Status)
		p.facts.notices.Note(event.NoPythonFrames, p.python.Notice())
	} else {
		p.facts.overwritten++
	}
	p.cover(event.Ended, now)
	atomic.StoreUint32(&p.memory.Status.Control, shared.ControlPause)
	p.memory.Close()
}
