package torchtrace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpublame/attribution/event"
	"gpublame/internal/recording"
	"gpublame/internal/symbols"
)

// chunkWriter turns a trace's calls, in order, into events.
type chunkWriter struct {
	*Reader
	chunk    recording.Chunk
	stacks   *stacks
	samplers []*sampler

	deviceOf []event.DeviceID // by stream
	names    []workName       // as trace.workNames
	kernels  event.KernelID
	steps    []int // the calls still to come that begin one

	// Attribution knows dependences only by CUDA events, so each launch that another follows records one.
	ahead        []dependence
	awaited      map[int32]*madeEvent
	eventHandles event.Numbers[uint64]
}

type madeEvent struct {
	handle uint64
	waits  int // still to come
}

// workName is what the name of some work tells.
type workName struct {
	kernel   event.KernelID
	kind     event.WorkKind
	from, to event.Memory
	isKnown  bool
}

func newChunkWriter(r *Reader) *chunkWriter {
	w := &chunkWriter{Reader: r, stacks: newStacks(r.trace), names: make([]workName, len(r.workNames.all)), ahead: r.dependences, awaited: map[int32]*madeEvent{}}
	w.stacks.added, w.samplers = &w.chunk.Catalog, r.newSamplers(w.stacks)
	w.steps = r.firstCallsOfSteps()
	for _, d := range r.dependences {
		if w.awaited[d.on] == nil {
			w.awaited[d.on] = new(madeEvent)
		}
		w.awaited[d.on].waits++
	}
	return w
}

func (w *chunkWriter) introduce() {
	catalog, batch := &w.chunk.Catalog, &w.chunk.Events
	var groups interned[event.Group]
	for i, thread := range w.threads {
		// Pools number their threads.
		name := cmp.Or(strings.TrimRight(w.labels[thread.id], "0123456789-_:#./ "), "other")
		group := groups.index(event.Group{Process: w.facts.Program, Thread: name, Rank: w.rank()})
		batch.Threads = append(batch.Threads, event.Thread{ID: event.ThreadID(i + 1), Process: process, Group: event.GroupID(group + 1)})
	}
	var ordinals interned[int64]
	for _, stream := range w.streams.all {
		w.deviceOf = append(w.deviceOf, event.DeviceID(1+ordinals.index(stream.device)))
	}
	for _, ordinal := range ordinals.all {
		device := event.Device{Label: fmt.Sprint("cuda:", ordinal)}
		for _, known := range w.devices {
			if known.ID == ordinal {
				device.Name, device.SMs = event.Printable(known.Name), max(known.SMs, 0)
			}
		}
		catalog.Devices = append(catalog.Devices, device)
	}
	if len(w.work) > 0 {
		batch.Coverage = append(batch.Coverage, event.CoverageChange{Time: w.facts.Start, Process: process, Coverage: event.FullTiming})
	}
	catalog.Groups, batch.SamplePeriod, w.chunk.Run = groups.all, max(millisecond, min(w.samplers[0].longest, 1000*millisecond)), &w.facts
}

func (w *chunkWriter) addCall(index int) {
	c, batch := &w.calls[index], &w.chunk.Events
	s := w.samplers[c.thread]
	batch.Samples = s.advance(batch.Samples, c.start, w.stopped)
	at, device := s.nodeOf(c), w.deviceOf[c.stream]
	if c.op == event.OpKernel && c.count > 0 && w.work[c.work].group != 0 {
		group := w.frames.group(w.groups.all[w.work[c.work].group-1])
		at = w.stacks.child(w.stacks.child(w.stacks.nodes.all[at].parent, group), c.frame)
	}
	made := event.Call{Start: w.base + c.start, End: w.base + c.end, Context: uint64(device), Thread: s.thread, Device: device, Op: c.op, Cost: c.cost}
	if c.op.UsesStream() {
		made.Stream = w.handleOf(c.stream)
	}
	// beside adds a call that the program must have made about then.
	beside := func(time int64, name string, op event.Op, handle uint64) {
		other := event.Call{Start: time, End: time, Context: made.Context, Stream: made.Stream, Handle: handle, Thread: s.thread, Device: device, Op: op}
		other.Stack = w.stacks.of(w.stacks.child(w.stacks.nodes.all[at].parent, w.frames.named(callCategory, []byte(name))))
		batch.Calls = append(batch.Calls, other)
	}
	for ; len(w.ahead) > 0 && int(w.ahead[0].call) == index; w.ahead = w.ahead[1:] {
		if handle := w.takeEvent(w.ahead[0].on); c.count > 0 {
			beside(made.Start, "cudaStreamWaitEvent", event.OpEventWait, handle)
		} else {
			made.Handle = handle
		}
	}
	if len(w.steps) > 0 && w.steps[0] == index {
		made.Flags, w.steps = event.BeginsStep, w.steps[1:]
	}
	if c.op == event.OpFree {
		made.Handle = 1 // any memory
	}
	if c.op == event.OpEventWait && made.Handle == 0 {
		return
	}
	made.Stack = w.stacks.of(at)
	w.addWork(c, &made)
	for _, kind := range w.notes[index] {
		batch.Notes = append(batch.Notes, event.Note{Time: made.End, Thread: s.thread, Kind: kind})
	}
	batch.Calls = append(batch.Calls, made)
	if e := w.awaited[int32(index)]; e != nil {
		e.handle = w.eventHandles.Take()
		beside(made.End, "cudaEventRecord", event.OpEventRecord, e.handle)
	}
}

func (w *chunkWriter) handleOf(stream uint16) uint64 {
	if w.streams.all[stream].stream == defaultStream {
		return event.LegacyStream
	}
	return event.PerThreadStream + 1 + uint64(stream)
}

func (w *chunkWriter) takeEvent(launch int32) uint64 {
	e := w.awaited[launch]
	if e.waits--; e.waits == 0 {
		w.eventHandles.GiveBack(e.handle)
		delete(w.awaited, launch)
	}
	return e.handle
}

// addWork also gives the call the operands that its work tells.
func (w *chunkWriter) addWork(c *call, made *event.Call) {
	batch := &w.chunk.Events
	for i, piece := range w.work[c.work:][:c.count] {
		name := w.nameOf(&piece)
		record := event.Work{
			Start: w.base + piece.start, End: w.base + piece.end, Bytes: piece.bytes, Process: process, Correlation: piece.correlation,
			Kernel: name.kernel, Device: w.deviceOf[piece.stream], Kind: name.kind, Blocks: piece.blocks,
			Pageable: name.from == event.PageableMemory || name.to == event.PageableMemory,
		}
		if c.op == event.OpGraphLaunch {
			record.Node = uint32(i + 1)
		} else {
			made.Kernel, made.From, made.To, made.Bytes = name.kernel, name.from, name.to, made.Bytes+piece.bytes
		}
		batch.Work = append(batch.Work, record)
	}
	if c.count > 0 {
		batch.Notes = append(batch.Notes, event.Note{Time: made.End, Thread: made.Thread, Correlation: c.correlation})
	}
}

func (w *chunkWriter) nameOf(piece *work) *workName {
	name := &w.names[piece.name]
	if name.isKnown {
		return name
	}
	text := event.Printable(w.workNames.all[piece.name])
	switch name.isKnown = true; piece.kind {
	case kernelCategory:
		w.kernels++
		name.kernel = w.kernels
		w.chunk.Catalog.Kernels = append(w.chunk.Catalog.Kernels, event.Kernel{Name: symbols.DemangledKernelName(text), SystemName: text})
	case copyCategory:
		name.kind, name.from, name.to = copyEnds(text)
	default:
		name.kind = event.MemsetWork
	}
	return name
}

// finish completes the chunk up to a time.
func (w *chunkWriter) finish(until int64, isLast bool) {
	batch := &w.chunk.Events
	for _, s := range w.samplers {
		batch.Samples = s.advance(batch.Samples, min(until, w.last), w.stopped)
	}
	for i := range batch.Samples {
		batch.Samples[i].Time += w.base
	}
	slices.SortFunc(batch.Samples, func(a, b event.Sample) int { return cmp.Compare(a.Time, b.Time) })
	if batch.Watermark = w.base + until; isLast {
		batch.Coverage = append(batch.Coverage, event.CoverageChange{Time: w.facts.End, Process: process, Coverage: event.Ended})
		w.chunk.Run = &w.facts
	}
}

func (w *chunkWriter) clear() {
	old := &w.chunk.Events
	w.chunk = recording.Chunk{Events: event.Batch{Calls: old.Calls[:0], Notes: old.Notes[:0], Work: old.Work[:0], Samples: old.Samples[:0]}}
}
