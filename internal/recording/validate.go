package recording

import (
	"fmt"

	"gpublame/attribution/event"
)

// validator checks each chunk against what the recording has defined so far.
type validator struct {
	modules, locations, stacks, kernels, groups, devices, threads uint32

	exited  []uint64 // a bit for each thread
	alive   int
	backlog backlog
	latest  int64 // of the times in the chunk being checked

	err error // of the entry being checked
}

func (v *validator) check(chunk *Chunk) error {
	catalog, batch := &chunk.Catalog, &chunk.Events
	v.modules += uint32(len(catalog.Modules))
	v.locations += uint32(len(catalog.Locations))
	v.stacks += uint32(len(catalog.Stacks))
	v.kernels += uint32(len(catalog.Kernels))
	v.groups += uint32(len(catalog.Groups))
	v.devices += uint32(len(catalog.Devices))

	if chunk.Run != nil {
		checkEach(v, "run", []event.Run{*chunk.Run}, v.run)
	}
	checkEach(v, "location", catalog.Locations, v.location)
	checkEach(v, "stack", catalog.Stacks, v.stack)
	v.latest = 0
	checkEach(v, "thread", batch.Threads, v.thread)
	checkEach(v, "call", batch.Calls, v.call)
	checkEach(v, "note", batch.Notes, v.note)
	checkEach(v, "GPU record", batch.Work, v.work)
	checkEach(v, "sample", batch.Samples, v.sample)
	checkEach(v, "coverage change", batch.Coverage, v.coverage)
	checkEach(v, "window change", batch.Window, func(change *event.WindowChange) { v.time(change.Time) })
	checkEach(v, "thread exit", batch.Exits, v.exit)
	checkEach(v, "boundary of a period", batch.Boundaries, func(boundary *int64) { v.time(*boundary) })
	checkEach(v, "deadline", []int64{batch.Deadline}, func(deadline *int64) { v.time(*deadline) })
	checkEach(v, "overdue call", batch.Overdue, v.call)
	v.within("the first step", batch.FirstStep, 0, maxFirstStep)
	v.within("the sample period", batch.SamplePeriod, 0, maxSamplePeriod)
	if v.err == nil && batch.Watermark < -maxTime {
		v.err = fmt.Errorf("watermark %d is out of range", batch.Watermark)
	}
	if v.err == nil {
		v.err = v.backlog.add(batch, v.latest)
	}
	return v.err
}

func checkEach[Entry any](v *validator, kind string, entries []Entry, check func(*Entry)) {
	for i := 0; i < len(entries) && v.err == nil; i++ {
		if check(&entries[i]); v.err != nil {
			v.err = fmt.Errorf("%s %d: %w", kind, i+1, v.err)
		}
	}
}

func (v *validator) within(field string, value, least, most int64) {
	if value < least || value > most {
		v.reject(field, value, least, most)
	}
}

// reject is apart so that within is inlined.
func (v *validator) reject(field string, value, least, most int64) {
	if v.err == nil {
		v.err = fmt.Errorf("%s is %d, not between %d and %d", field, value, least, most)
	}
}

func (v *validator) time(t int64) {
	v.within("the time", t, 0, maxTime)
	v.latest = max(v.latest, t)
}

func (v *validator) interval(start, end int64) {
	v.within("the start", start, 0, maxTime)
	v.within("the end", end, start, maxTime)
	v.latest = max(v.latest, end)
}

func (v *validator) threadID(id event.ThreadID) {
	v.within("the thread", int64(id), 1, int64(v.threads))
}

func (v *validator) processID(id event.ProcessID) {
	v.within("the process", int64(id), 1, maxProcesses)
}

func (v *validator) run(run *event.Run) {
	v.time(run.Start)
	if run.End != 0 { // not known yet, in the first chunk
		v.interval(run.Start, run.End)
	}
	v.within("the cost", run.CostNs, 0, maxTime)
	for _, loss := range run.Losses {
		v.within("the count of a loss", loss.Count, 0, maxTime)
	}
}

func (v *validator) location(location *event.Location) {
	v.within("the module", int64(location.Module), 0, int64(v.modules))
	v.within("the number of lines", int64(len(location.Lines)), 1, maxInlineDepth)
}

func (v *validator) stack(stack *event.Stack) {
	for _, id := range stack.Locations {
		v.within("a location", int64(id), 1, int64(v.locations))
	}
}

func (v *validator) thread(thread *event.Thread) {
	v.threads++
	if uint32(thread.ID) != v.threads {
		v.err = fmt.Errorf("the id is %d, where %d is next", thread.ID, v.threads)
	}
	if v.alive++; v.alive > maxThreads {
		v.err = fmt.Errorf("more than %d threads have not exited", maxThreads)
	}
	v.threadID(thread.ID)
	v.processID(thread.Process)
	v.within("the group", int64(thread.Group), 0, int64(v.groups))
}

func (v *validator) call(call *event.Call) {
	if !call.Op.Valid() {
		v.err = fmt.Errorf("the operation %d is not known", call.Op)
	}
	v.interval(call.Start, call.End)
	v.threadID(call.Thread)
	v.within("the stack", int64(call.Stack), 0, int64(v.stacks))
	v.within("the kernel", int64(call.Kernel), 0, int64(v.kernels))
	v.within("the device", int64(call.Device), 0, int64(v.devices))
	v.within("the status", int64(call.Status), 0, int64(event.Unfinished))
	v.within("the kind of memory", int64(max(call.From, call.To)), 0, int64(event.PageableMemory))
}

func (v *validator) note(note *event.Note) {
	v.time(note.Time)
	v.threadID(note.Thread)
	v.within("the kind", int64(note.Kind), 0, int64(event.NoteModuleLoad))
}

func (v *validator) work(work *event.Work) {
	v.interval(work.Start, work.End)
	v.processID(work.Process)
	v.within("the kernel", int64(work.Kernel), 0, int64(v.kernels))
	v.within("the device", int64(work.Device), 0, int64(v.devices))
	v.within("the kind", int64(work.Kind), 0, int64(event.CopyOther))
}

func (v *validator) sample(sample *event.Sample) {
	v.time(sample.Time)
	v.within("the weight", sample.Weight, 0, maxTime)
	v.within("the time that it ran", sample.Ran, 0, sample.Weight)
	v.threadID(sample.Thread)
	v.within("the stack", int64(sample.Stack), 0, int64(v.stacks))
	v.within("the state", int64(sample.State), 0, int64(event.Blocked))
}

func (v *validator) coverage(change *event.CoverageChange) {
	v.time(change.Time)
	v.processID(change.Process)
	v.within("the coverage", int64(change.Coverage), 0, int64(event.Resumed))
}

func (v *validator) exit(exit *event.ThreadExit) {
	v.time(exit.Time)
	if v.threadID(exit.Thread); v.err != nil {
		return
	}
	if word, bit := event.Slot(&v.exited, exit.Thread/64), uint64(1)<<(exit.Thread%64); *word&bit == 0 {
		*word, v.alive = *word|bit, v.alive-1
	}
}
