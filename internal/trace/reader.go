package trace

import (
	"container/heap"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"gpublame/internal/capture/peers"
	"gpublame/internal/capture/shared"
	"gpublame/internal/present/screen"
	"gpublame/wrappers"
)

// reader drains the rings of all processes, and takes their records in the order of time.
type reader struct {
	peers      *peers.Listener
	functions  []function
	failedOnly bool
	log        *log // nil if no line is wanted
	modules    *moduleFolder
	began      int64

	processes []*process
	ready     byNextTime
	drainedAt int64
	kernels   map[string][]byte // quoted names, by symbol

	missing              []*function
	calls, lost, damaged int64
	sawProcess           bool
}

type process struct {
	*reader
	pid     int
	memory  *shared.Memory
	threads []*thread // by slot
	names   kernelNames
	ended   bool
}

func (r *reader) readUntil(stop <-chan struct{}) {
	const busyPeriod, idlePeriod = 500 * time.Microsecond, 8 * time.Millisecond
	period := busyPeriod
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-stop:
			r.pass(true)
			return
		case <-timer.C:
		}
		began, calls := time.Now(), r.calls
		r.pass(false)
		period = min(2*period, idlePeriod)
		if r.calls > calls+100 {
			period = busyPeriod
		}
		timer.Reset(period - time.Since(began))
	}
}

// pass writes the calls that had returned when it began. Any call that returned before one
// of those was made is in its ring by then, so causes come before their effects.
func (r *reader) pass(last bool) {
	for _, p := range r.processes {
		p.noteEnds()
	}
	now := shared.Now()
	r.peers.Accept(func(pid int, memory *shared.Memory) {
		r.processes, r.sawProcess = append(r.processes, &process{reader: r, pid: pid, memory: memory, names: kernelNames{}}), true
	})
	r.ready = r.ready[:0]
	for _, p := range r.processes {
		if last || r.log != nil && r.log.isUseless() && r.modules == nil {
			atomic.StoreUint32(&p.memory.Status.Control, shared.ControlPause)
		}
		p.drain()
	}
	// A thread's clock may be a little ahead.
	r.drainedAt = shared.Now() + int64(time.Millisecond)
	if last {
		now = r.drainedAt
	}
	r.merge(now)
	r.processes = slices.DeleteFunc(r.processes, func(p *process) bool { return p.catchUp(now, last) })
	if r.log != nil {
		r.log.send()
	}
}

func (p *process) noteEnds() {
	p.ended = p.memory.Abandoned()
	for _, t := range p.threads {
		if t != nil {
			t.exited = t.slot.HasExited()
		}
	}
}

func (p *process) drain() {
	for count := p.memory.ThreadCount(); len(p.threads) < count; {
		p.threads = append(p.threads, nil)
	}
	for index, t := range p.threads {
		if t == nil {
			slot := &p.memory.Threads[index]
			if !slot.HasThread() {
				continue
			}
			t = &thread{process: p, ring: p.memory.Ring(index), slot: slot, lineStart: p.functions[1].forms.lineStart(p.pid, int(slot.Tid))}
			p.threads[index] = t
		}
		t.drain()
		if len(t.queue) > 0 {
			p.ready = append(p.ready, t)
		}
	}
}

func (r *reader) merge(until int64) {
	heap.Init(&r.ready)
	for len(r.ready) > 0 && r.ready[0].nextTime() <= until {
		t, turnEnds := r.ready[0], until
		for _, runnerUp := range r.ready[1:min(3, len(r.ready))] {
			turnEnds = min(turnEnds, runnerUp.nextTime())
		}
		for t.nextTime() <= turnEnds {
			t.takeRecord()
		}
		heap.Fix(&r.ready, 0)
	}
}

// catchUp reports whether the process is over and done with.
func (p *process) catchUp(now int64, last bool) bool {
	over := p.ended || last
	for index, t := range p.threads {
		switch {
		case t == nil:
		case over:
			t.end()
		case t.exited:
			t.end()
			t.ring.Release()
			p.threads[index] = nil
		default:
			t.catchUp(now)
		}
	}
	if over {
		p.lost += int64(min(atomic.LoadUint64(&p.memory.Status.Lost_records), 1<<40))
		p.memory.Close()
	}
	return over
}

type byNextTime []*thread

func (h byNextTime) Len() int           { return len(h) }
func (h byNextTime) Less(i, j int) bool { return h[i].nextTime() < h[j].nextTime() }
func (h byNextTime) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h byNextTime) Push(any)           { panic("threads are only reordered") }
func (h byNextTime) Pop() any           { panic("threads are only reordered") }

func (r *reader) noteMissing(f *function) {
	if !slices.Contains(r.missing, f) {
		r.missing = append(r.missing, f)
	}
}

func (r *reader) notices() []string {
	notices := r.peers.Notices.Texts()
	for _, missed := range r.peers.Missed() {
		notices = append(notices, fmt.Sprintf("%d processes were not traced: %s.", missed.Count, missed.Detail))
	}
	for _, f := range r.missing {
		lacker := "No loaded library has"
		if f.forms.table.Kind == wrappers.Driver {
			lacker = "The driver lacks"
		}
		notices = append(notices, fmt.Sprintf("%s %s, so its calls failed with error 500, \"not found\".", lacker, f.Name))
	}
	if r.lost > 0 {
		notices = append(notices, fmt.Sprintf("The trace is incomplete: a signal handler called CUDA while a call was being written, "+
			"or a process had over %d threads that call CUDA, or lost touch with gpublame.", shared.MaxThreads))
	}
	if r.damaged > 0 {
		notices = append(notices, fmt.Sprintf("The trace lacks %s; the program may have overwritten them.", screen.Count(r.damaged, "damaged record")))
	}
	return notices
}
