package madeup

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"gpublame/attribution/event"
	"gpublame/internal/recording"
)

// Cluster is a discrete simulation of ranks whose collectives really wait for each other. It
// shares nothing with the model that predicts, so a run with a fix measures what that gains.
type Cluster struct {
	Ranks, Steps int
	Step         func(p *Program, step int)
	// Each length varies by up to this fraction, in the same way in every run.
	Jitter float64
	// Each rank has a host of its own, whose clocks are seconds off and drift.
	HasOwnClocks bool
	// Times are those of the wall clock, as in a trace, so nothing says that ranks share a host.
	HasWallClocks bool
	// No launcher has told the processes their ranks.
	LacksLabels bool
	// The ranks that waited leave a collective up to so many ms after the last to come, as those that take turns on a GPU do.
	Lag float64
	// Traced says which steps a rank's own file has, from the first to before the second. With none it has all.
	Traced func(rank int) (from, to int)
}

// Program is what one rank does.
type Program struct {
	Rank   int
	jitter func(ms float64) int64
	lag    func() int64
	ops    []*op
	steps  []int // the first op of each

	// As far as it has been run:
	called  int
	now     int64
	streams map[int][]*op // what has not ended
	free    map[int]int64
}

type op struct {
	event.Op // OpOther for host code
	name     string
	stream   int
	length   int64
	after    *op // an event's record
	group    string
	size     int // of the group
	lag      int64

	call, start, end int64
}

const callTime, startLatency, clusterStart = 4 * us, 3 * us, 1000 * Ms

// Host runs a function of that name.
func (p *Program) Host(name string, ms float64) {
	p.ops = append(p.ops, &op{name: name, length: p.jitter(ms)})
}

// Kernel launches one.
func (p *Program) Kernel(stream int, name string, ms float64) {
	p.ops = append(p.ops, &op{Op: event.OpKernel, name: name, stream: stream, length: p.jitter(ms)})
}

// Collective launches a kernel that ends ms after the last of so many ranks has started its next one of that group.
func (p *Program) Collective(stream int, name, group string, size int, ms float64) {
	p.ops = append(p.ops, &op{Op: event.OpKernel, name: name, stream: stream, length: p.jitter(ms), group: group, size: size, lag: p.lag()})
}

// CopyEngines, as the name of a collective, makes it a stream's wait for a value and then a copy.
const CopyEngines = "ncclAllGather"

// Order makes a stream wait for what another has been given.
func (p *Program) Order(first, then int) {
	record := &op{Op: event.OpEventRecord, stream: first}
	p.ops = append(p.ops, record, &op{Op: event.OpEventWait, stream: then, after: record})
}

// Sync waits for the device, in a function of that name.
func (p *Program) Sync(name string) { p.ops = append(p.ops, &op{Op: event.OpContextSync, name: name}) }

// Simulated is a cluster that has run.
type Simulated struct {
	Cluster
	programs []*Program
	Time     int64 // until the last rank had ended
}

// Run goes on until every rank has ended, or waits for ever.
func (c Cluster) Run() *Simulated {
	s := &Simulated{Cluster: c}
	for rank := range c.Ranks {
		random := rand.New(rand.NewPCG(uint64(rank), 1))
		p := &Program{Rank: rank, now: clusterStart, streams: map[int][]*op{}, free: map[int]int64{}}
		p.jitter = func(ms float64) int64 { return int64(ms * Ms * (1 + c.Jitter*(2*random.Float64()-1))) }
		lags := rand.New(rand.NewPCG(uint64(rank), 2))
		p.lag = func() int64 { return int64(c.Lag * Ms * lags.Float64()) }
		for step := range c.Steps {
			p.steps = append(p.steps, len(p.ops))
			c.Step(p, step)
		}
		p.Sync("finish")
		p.steps = append(p.steps, len(p.ops))
		s.programs = append(s.programs, p)
	}
	arrived := map[string][]*op{}
	for hasMoved := true; hasMoved; {
		hasMoved = false
		for _, p := range s.programs {
			hasMoved = p.call() || hasMoved
			hasMoved = p.runStreams(arrived) || hasMoved
			s.Time = max(s.Time, p.now-clusterStart)
		}
	}
	return s
}

func (p *Program) call() (hasMoved bool) {
	for ; p.called < len(p.ops); p.called, hasMoved = p.called+1, true {
		o := p.ops[p.called]
		switch o.call = p.now; o.Op {
		case event.OpOther:
			p.now += o.length
		case event.OpContextSync:
			for stream, free := range p.free {
				if len(p.streams[stream]) > 0 {
					return hasMoved
				}
				o.end = max(o.end, free+2*us, o.call+callTime)
			}
			p.now = max(o.end, o.call+callTime)
		default:
			p.now += callTime
			p.streams[o.stream], p.free[o.stream] = append(p.streams[o.stream], o), max(p.free[o.stream], 1)
		}
	}
	return hasMoved
}

func (p *Program) runStreams(arrived map[string][]*op) (hasMoved bool) {
	for stream, queue := range p.streams {
		for ; len(queue) > 0; queue, hasMoved = queue[1:], true {
			o := queue[0]
			if o.start == 0 && (o.after == nil || o.after.end != 0) {
				o.begin(p.free[stream], arrived)
				hasMoved = true
			}
			if o.end == 0 {
				break
			}
			p.free[stream] = o.end
		}
		p.streams[stream] = queue
	}
	return hasMoved
}

func (o *op) begin(free int64, arrived map[string][]*op) {
	switch o.start = max(free+us, o.call+callTime+startLatency); {
	case o.Op != event.OpKernel:
		o.end = max(free, cmp.Or(o.after, o).end)
	case o.group == "":
		o.end = o.start + o.length
	default:
		all := append(arrived[o.group], o)
		if arrived[o.group] = all; len(all) == o.size {
			last := slices.MaxFunc(all, func(a, b *op) int { return cmp.Compare(a.start+a.length, b.start+b.length) })
			for _, member := range all {
				member.end = last.start + last.length + member.length%(3*us)
				if member != last {
					member.end += member.lag
				}
			}
			delete(arrived, o.group)
		}
	}
}

// hangTime is how long ranks that wait for ever are left to.
const hangTime = 60_000 * Ms

// Record writes one recording of some ranks, or with none named of all.
func (s *Simulated) Record(out io.Writer, ranks ...int) error {
	if ranks == nil {
		for rank := range s.Ranks {
			ranks = append(ranks, rank)
		}
	}
	r := &recorder{clock: func(time int64) int64 { return time }, stacks: map[string]event.StackID{}, kernels: map[string]event.KernelID{}}
	run := event.Run{Program: "train", UsedCUDA: true, StartUnixNs: 1.7e18}
	if host := int64(ranks[0]); s.HasOwnClocks {
		r.clock = func(time int64) int64 { return time + host*7919%101*1000*Ms + time/100_000*(host%3) }
		run.StartUnixNs += host * 31 % 7 * 13 * Ms
	}
	end := clusterStart + s.Time
	for _, p := range s.programs {
		if p.called < len(p.ops) {
			end = clusterStart + s.Time + hangTime
		}
	}
	start := int64(clusterStart)
	for _, rank := range ranks {
		p := s.programs[rank]
		from, to := 0, len(p.ops)
		if s.Traced != nil {
			first, last := s.Traced(rank)
			from, to = p.steps[first], p.steps[last]
			start, end = p.ops[from].call, p.ops[to-1].end
		}
		r.add(p, from, to, end)
	}
	for i := range r.chunk.Catalog.Groups {
		if s.LacksLabels {
			r.chunk.Catalog.Groups[i].Rank = ""
		}
	}
	run.Start, run.End, run.StartUnixNs = r.clock(start-Ms), r.clock(end+Ms), run.StartUnixNs+start-clusterStart
	if s.HasWallClocks {
		run.StartUnixNs = run.Start
	}
	w, err := recording.NewWriter(out)
	if err != nil {
		return err
	}
	events := r.chunk.Events
	r.chunk.Run, r.chunk.Events = &run, event.Batch{Threads: events.Threads, Coverage: events.Coverage}
	_ = w.Write(&r.chunk)
	for until := run.Start; until < run.End; {
		until += 200 * Ms
		_ = w.Write(&recording.Chunk{Events: r.takeUntil(until)})
	}
	return w.Close()
}

type recorder struct {
	chunk   recording.Chunk
	ranks   []event.Batch // what has not been written
	clock   func(int64) int64
	stacks  map[string]event.StackID
	kernels map[string]event.KernelID
}

// stack is a line of train that calls a function, which makes a CUDA call if one is named.
func (r *recorder) stack(function, call string) event.StackID {
	c := &r.chunk.Catalog
	if r.stacks[function+call] == 0 {
		lines := []event.Line{{Function: function, File: "/src/model.py", Line: 5}, {Function: "train", File: "/src/train.py", Line: int64(10 + len(c.Stacks))}}
		lines = append(lines, event.Line{Function: "main", File: "/src/train.py", Line: 2}) // loops are found only below some frame
		if call != "" {
			lines = slices.Insert(lines, 0, event.Line{Function: call})
		}
		var stack event.Stack
		for _, line := range lines {
			c.Locations = append(c.Locations, event.Location{Lines: []event.Line{line}})
			stack.Locations = append(stack.Locations, event.LocationID(len(c.Locations)))
		}
		c.Stacks = append(c.Stacks, stack)
		r.stacks[function+call] = event.StackID(len(c.Stacks))
	}
	return r.stacks[function+call]
}

func (r *recorder) kernel(name string) event.KernelID {
	if c := &r.chunk.Catalog; r.kernels[name] == 0 {
		c.Kernels = append(c.Kernels, event.Kernel{Name: name})
		r.kernels[name] = event.KernelID(len(c.Kernels))
	}
	return r.kernels[name]
}

// add takes the program's ops from one index to before another.
func (r *recorder) add(p *Program, from, to int, end int64) {
	c, b := &r.chunk.Catalog, event.Batch{}
	c.Groups = append(c.Groups, event.Group{Process: "train", Thread: "main", Rank: fmt.Sprint("r", p.Rank)})
	c.Devices = append(c.Devices, event.Device{Label: fmt.Sprint("cuda:", len(c.Devices)), Name: "Big GPU"})
	id := len(c.Groups)
	thread, process, device := event.ThreadID(id), event.ProcessID(id), event.DeviceID(id)
	r.chunk.Events.Threads = append(r.chunk.Events.Threads, event.Thread{ID: thread, Process: process, Group: event.GroupID(id)})
	r.chunk.Events.Coverage = append(r.chunk.Events.Coverage, event.CoverageChange{Time: r.clock(p.ops[from].call - Ms), Process: process, Coverage: event.FullTiming})
	sampled := int64(clusterStart + p.Rank*977*us%(4*Ms))
	for i := from; i < min(p.called+1, to); i++ {
		o := p.ops[i]
		call := event.Call{Start: r.clock(o.call), End: r.clock(o.call + callTime), Thread: thread, Context: 1, Device: device, Stream: 0x100 + uint64(o.stream), Op: o.Op}
		switch o.Op {
		case event.OpOther:
			for ; sampled < o.call+o.length; sampled += 4 * Ms {
				if sampled >= o.call {
					b.Samples = append(b.Samples, event.Sample{Time: r.clock(sampled), Weight: 4 * Ms, Thread: thread, Stack: r.stack(o.name, ""), State: event.Running})
				}
			}
			continue
		case event.OpKernel:
			call.Stack, call.Kernel = r.stack("launch_"+o.name, "cudaLaunchKernel"), r.kernel(o.name)
			work := event.Work{Start: r.clock(o.start), End: r.clock(o.end), Process: process, Device: device, Correlation: uint32(i + 1), Kernel: call.Kernel}
			if o.name == CopyEngines {
				wait := call
				wait.Op, wait.Stack, wait.Kernel, wait.End = event.OpStreamOperation, r.stack(o.name, "cuStreamBatchMemOp"), 0, call.Start+us
				call.Op, call.Stack, call.Kernel, call.Start = event.OpCopyAsync, r.stack(o.name, "cudaMemcpyAsync"), 0, call.Start+2*us
				b.Calls, work.Kind, work.Kernel, work.Start = append(b.Calls, wait), event.CopyPeer, 0, r.clock(max(o.start, o.end-o.length))
			}
			b.Notes = append(b.Notes, event.Note{Time: call.Start + 1, Thread: thread, Correlation: work.Correlation})
			if o.end != 0 {
				b.Work = append(b.Work, work)
			}
		case event.OpContextSync:
			if call.Stack, call.End = r.stack(o.name, "cudaDeviceSynchronize"), r.clock(max(o.end, o.call+callTime)); i == p.called {
				call.End, call.Status = r.clock(end), event.Unfinished
			}
		default:
			call.Stack, call.Handle = r.stack("order", "cudaEventRecord"), 1
		}
		b.Calls = append(b.Calls, call)
	}
	r.ranks = append(r.ranks, b)
}

func (r *recorder) takeUntil(time int64) event.Batch {
	all := event.Batch{Watermark: time}
	for i := range r.ranks {
		b := &r.ranks[i]
		move(&all.Calls, &b.Calls, func(c event.Call) bool { return c.Start < time })
		move(&all.Samples, &b.Samples, func(s event.Sample) bool { return s.Time < time })
		move(&all.Notes, &b.Notes, func(n event.Note) bool { return n.Time <= time })
		move(&all.Work, &b.Work, func(w event.Work) bool { return len(b.Notes) == 0 || w.Correlation < b.Notes[0].Correlation })
	}
	return all
}

func move[T any](to, from *[]T, isDue func(T) bool) {
	for ; len(*from) > 0 && isDue((*from)[0]); *from = (*from)[1:] {
		*to = append(*to, (*from)[0])
	}
}
