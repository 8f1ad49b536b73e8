package collect

import (
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
	"gpublame/internal/symbols/python"
	"gpublame/internal/symbols/stacks"
)

// thread turns the records of one ring into events.
type thread struct {
	*process
	id     event.ThreadID
	tid    uint32
	slot   *shared.ThreadSlot
	ring   *shared.Ring
	python *python.Thread

	known   []knownStack // by the library's number
	mirror  *stacks.Mirror
	kernels map[uint32]kernelName // by the library's slot
	context uint64
	device  event.DeviceID

	lastCall     shared.CallRecord
	lastKernel   kernelName
	sampleCost   int64 // since its last call
	launchSites  launchSites
	lastLaunch   launch
	submissions  []int64 // their starts
	draining     bool
	pushed       []openRange
	marksProcess bool
	endedAt      int64
	watch        *watch
}

// knownStack remembers its last site too, which saves a lookup on most calls.
type knownStack struct {
	site site
	id   event.StackID
}

func (p *process) newThread(index int) *thread {
	slot := &p.memory.Threads[index]
	t := &thread{
		process: p, tid: slot.Tid, slot: slot, ring: p.memory.Ring(index), python: p.python.Thread(slot),
		mirror: new(stacks.Mirror), known: make([]knownStack, 1), kernels: map[uint32]kernelName{},
	}
	t.announce()
	return t
}

// announce gives the thread a new identifier, and its labels.
func (t *thread) announce() {
	t.ids.threads++
	t.id = t.ids.threads
	name := unix.ByteSliceToString(t.slot.Name[:])
	if int(t.tid) == t.pid && strings.HasPrefix(t.label, name) {
		name = "main"
	}
	t.batch().Threads = append(t.batch().Threads, event.Thread{ID: t.id, Process: t.process.id, Group: t.groupID(t.label, name, t.rank)})
}

func (t *thread) announceExit(time int64) {
	t.batch().Exits = append(t.batch().Exits, event.ThreadExit{Time: time, Thread: t.id})
}

func (t *thread) end(now int64) {
	if t.ring.Damaged {
		t.facts.damaged++
	}
	t.window.leave(t.pushed, now, t.raw)
	t.watch.close()
	t.endedAt, t.watch, t.known, t.mirror, t.kernels, t.python = now, nil, nil, nil, nil, nil
	t.announceExit(now)
}

func (t *thread) drainRing() {
	t.draining = true
	t.ring.Drain(t.read)
	t.draining = false
}

func (t *thread) read(kind uint16, record []byte) {
	sound := false
	switch kind {
	case shared.RecordCall:
		call, _, ok := shared.Decode[shared.CallRecord](record)
		sound = ok && t.addCall(&call, statusOf(call.Operands.Result))
	case shared.RecordNote:
		note, _, ok := shared.Decode[shared.NoteRecord](record)
		sound = ok && t.addNote(&note)
	case shared.RecordWork:
		work, _, ok := shared.Decode[shared.WorkRecord](record)
		sound = ok && t.addWork(&work)
	case shared.RecordMeasurement:
		measurement, _, ok := shared.Decode[shared.MeasurementRecord](record)
		sound = ok && t.addMeasurement(&measurement)
	case shared.RecordSample:
		sample, _, ok := shared.Decode[shared.SampleRecord](record)
		sound = ok && t.addSample(&sample)
	case shared.RecordStack:
		stack, walked, ok := shared.Decode[shared.StackRecord](record)
		sound = ok && t.defineStack(stack, walked)
	case shared.RecordRaw:
		raw, memory, ok := shared.Decode[shared.RawRecord](record)
		sound = ok && t.addRaw(raw.Offset, memory)
	case shared.RecordName:
		name, text, ok := shared.Decode[shared.NameRecord](record)
		if sound = ok && int(name.Length) <= len(text); sound {
			t.nameKernel(name.Key, text[:name.Length])
		}
	case shared.RecordMark:
		mark, name, ok := shared.Decode[shared.MarkRecord](record)
		sound = ok && int(mark.Length) <= len(name) && t.addMark(&mark, name[:mark.Length])
	case shared.RecordHostRun:
		run, _, ok := shared.Decode[shared.HostRunRecord](record)
		sound = ok && t.addHostRun(&run)
	case shared.RecordPython:
		sound = t.python.Read(record)
	case shared.RecordContext:
		context, _, ok := shared.Decode[shared.ContextRecord](record)
		sound = ok
		if ok {
			t.context, t.device = context.Context, t.process.device(int(context.Device))
		}
	}
	if !sound {
		t.facts.damaged++
	}
}

func (t *thread) addRaw(offset uint32, memory []byte) bool {
	atomic.AddInt64(&t.memory.Status.Raw_bytes, -int64(len(memory)))
	return t.mirror.Update(offset, memory)
}

func (t *thread) defineStack(record shared.StackRecord, walked []byte) bool {
	if record.Stack == 0 || record.Stack >= shared.MaxKnownStacks {
		return false
	}
	for len(t.known) <= int(record.Stack) {
		t.known = append(t.known, knownStack{})
	}
	t.known[record.Stack] = knownStack{site: site{stack: t.unwinder.Finish(record, walked, t.mirror)}}
	return true
}

func (t *thread) knownStack(number uint32) *knownStack {
	if int(number) >= len(t.known) {
		number = 0
	}
	return &t.known[number]
}

func (t *thread) site(at shared.Site) (here site, holdsGIL bool) {
	here = site{stack: t.knownStack(at.Stack).site.stack, callee: at.Callee, ranges: innermost(t.pushed)}
	if at.Python != 0 {
		here.python, holdsGIL = t.python.Stack(at.Python)
	}
	return here, holdsGIL
}

func (t *thread) callSite(at shared.Site) event.StackID {
	known := t.knownStack(at.Stack)
	if here, _ := t.site(at); known.id == 0 || known.site != here {
		known.site, known.id = here, t.siteID(here)
	}
	return known.id
}

func (t *thread) emitSample(sample event.Sample, at site) {
	sample.Thread = t.id
	t.batch().Samples, t.raw.sampled = append(t.batch().Samples, sample), append(t.raw.sampled, at)
}

func statusOf(result uint16) event.Status {
	const notReady = 600
	switch result {
	case 0:
		return event.Succeeded
	case notReady:
		return event.NotReady
	}
	return event.Failed
}

func memoryKind(kind uint8) event.Memory {
	switch kind {
	case shared.MemoryPinned:
		return event.PinnedMemory
	case shared.MemoryPageable:
		return event.PageableMemory
	}
	return event.DeviceMemory
}

// addCall leaves Op to the namer, which knows the runtime function behind a call.
func (t *thread) addCall(record *shared.CallRecord, status event.Status) bool {
	if !t.functions.knows(record.Site.Callee) || record.Site.Callee.Function == 0 || !t.plausible(record.Start) || !t.plausible(record.End) ||
		record.End < record.Start || record.Start < t.lastCall.End {
		return false
	}
	if !t.madeCalls {
		t.noteFirstCall(record.End)
	}
	if status == event.Failed {
		t.noteFailure(record)
	}
	t.lastCall = *record
	operands := &record.Operands
	call := event.Call{
		Start: record.Start, End: record.End, Status: status,
		Thread: t.id, Context: t.context, Device: t.device,
		Stream: operands.Stream, Handle: operands.Handle, Other: operands.Other, Flags: uint32(operands.Flags),
		Cost: t.costOf(record),
	}
	role := t.functions.roles[record.Site.Callee.Function]
	if role == shared.RoleKernel || role == shared.RoleSubmit || role == shared.RoleCopy {
		t.hasLaunched = true
		t.noteSubmission(record.Start)
		if event.Settings(t.memory.Status.Settings).Has(event.LaunchesBlock) {
			call.Flags |= event.BlockingLaunch
		}
	}
	if operands.Flags&shared.CallEstimated != 0 && (role == shared.RoleKernel || role == shared.RoleSubmit) {
		t.describeEstimated(&call, record)
	} else {
		call.Stack = t.siteOfCall(record.Site)
	}
	switch role {
	case shared.RoleKernel:
		call.Handle, call.Kernel = 0, t.kernel(operands.Handle)
		t.lastLaunch = launch{call.Stream, operands.Handle}
	case shared.RoleCopy:
		call.Other, call.Bytes, call.From, call.To = 0, operands.Other, memoryKind(operands.From), memoryKind(operands.To)
	}
	*push(&t.batch().Calls) = call
	return true
}

func (t *thread) addSample(record *shared.SampleRecord) bool {
	if !t.functions.knows(record.Site.Callee) || !t.plausible(record.Time) || record.Weight < 0 || record.Weight > record.Time-t.began {
		return false
	}
	at, holdsGIL := t.site(record.Site)
	t.emitSample(event.Sample{Time: record.Time, Weight: record.Weight, State: event.Running, HoldsGIL: holdsGIL}, at)
	t.noteSampleCost(record)
	// A thread that waited for a processor goes on where it then runs.
	if t.watch != nil && t.watch.unplaced > 0 {
		t.emitSample(event.Sample{Time: record.Time, Weight: t.watch.unplaced, State: event.Runnable}, at)
		t.watch.unplaced = 0
	}
	return true
}
