package timeline

import (
	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/recording"
)

// recentWork is how far back a wait can point. Launch queues are far shorter.
const recentWork = 1 << 17

// drawing is the observer that draws what attribution works out.
type drawing struct {
	Summary
	trace      *trace
	catalog    event.Catalog
	names      *names
	rows       *rows
	hosts      map[event.ThreadID]*hostTracks
	samples    map[sampleKey]*sampleFields
	onlyWindow bool

	// A call is held until its work is known, for its slice starts their arrows.
	call      attribution.ObservedCall
	callFlows message
	flows     message

	recent           []drawnWork // by WorkID, modulo recentWork
	awaited, resumes message
}

type drawnWork struct {
	id     attribution.WorkID
	end    int64
	track  uint64
	flow   uint64 // for an arrow to a wait; 0 once it is taken
	name   *workFields
	launch *stackFields
}

func newDrawing(t *trace, mine []string) *drawing {
	d := &drawing{trace: t, recent: make([]drawnWork, recentWork), awaited: t.name("awaited"), resumes: t.name("resumes")}
	d.hosts, d.samples = map[event.ThreadID]*hostTracks{}, map[sampleKey]*sampleFields{}
	d.names, d.rows = newNames(t, &d.catalog, mine), newRows(t, &d.catalog)
	return d
}

// introduce takes in what a chunk's events refer to.
func (d *drawing) introduce(chunk *recording.Chunk) {
	d.catalog.Append(&chunk.Catalog)
	for _, thread := range chunk.Events.Threads {
		d.rows.known[thread.ID] = thread
	}
	if chunk.Run != nil {
		d.Losses = chunk.Run.Losses
	}
}

func (d *drawing) ObserveCall(call attribution.ObservedCall) {
	d.drawCall()
	if call.IsInside || !d.onlyWindow {
		d.call = call
		d.noteRanges(&call)
	}
}

// drawCall draws the call that is held, if any.
func (d *drawing) drawCall() {
	call := &d.call
	if call.ID == 0 {
		return
	}
	d.Calls++
	stack, fields := d.names.stack(call.Stack), d.callFlows
	if call.Kernel != 0 {
		fields = append(fields, d.names.work(event.Leaf{Kind: event.GPUWork, Kernel: call.Kernel}).kernel...)
	}
	if call.Bytes != 0 {
		fields = d.trace.appendNumber(fields, "bytes", call.Bytes)
	}
	track := d.rows.thread(call.Thread).calls.place(d.trace, call.Start, call.End)
	d.trace.addEvent(typeBegin, track, call.Start, stack.call, stack.notes, fields)
	d.trace.addEvent(typeEnd, track, call.End)
	call.ID, d.callFlows = 0, fields[:0]
}

func (d *drawing) ObserveWork(work attribution.ObservedWork) {
	if !work.IsInside && d.onlyWindow {
		return
	}
	if !work.Timed {
		d.Untimed++
		return
	}
	d.Work++
	drawn := drawnWork{
		id: work.ID, end: work.End, track: d.rows.stream(&work).place(d.trace, work.Start, work.End),
		flow: d.trace.newID(), name: d.names.work(work.Leaf), launch: d.names.stack(work.Stack),
	}
	d.recent[work.ID%recentWork] = drawn
	d.flows = d.flows[:0].fixed64(eventFlow, drawn.flow)
	if work.Launch != 0 && work.Launch == d.call.ID {
		flow := d.trace.newID()
		d.flows, d.callFlows = d.flows.fixed64(eventFlow, flow), d.callFlows.fixed64(eventFlow, flow)
	}
	d.trace.addEvent(typeBegin, drawn.track, work.Start, drawn.name.name, drawn.launch.launchedAt, d.flows)
	d.trace.addEvent(typeEnd, drawn.track, work.End)
}

func (d *drawing) ObserveWait(wait attribution.ObservedWait) {
	d.Waits++
	track := d.rows.thread(wait.Thread).waits.place(d.trace, wait.Start, wait.End)
	fields := d.names.wait(wait.Key)
	// Work that had ended already did not hold the thread up.
	if work := &d.recent[wait.Last%recentWork]; wait.Last != 0 && work.id == wait.Last && work.end > wait.Start {
		d.trace.addEvent(typeBegin, track, wait.Start, fields, work.name.waitedFor, work.launch.launchedAt)
		if work.end <= wait.End {
			d.drawArrow(work, track, wait.End)
		}
	} else {
		d.trace.addEvent(typeBegin, track, wait.Start, fields)
	}
	d.trace.addEvent(typeEnd, track, wait.End)
}

// drawArrow points from work to a mark at the end of a wait. Perfetto points an arrow
// at whichever slice starts later, and that is seldom the wait itself.
func (d *drawing) drawArrow(work *drawnWork, track uint64, end int64) {
	flow := work.flow
	if work.flow = 0; flow == 0 {
		// A flow is a chain, so a second waiter needs one of its own.
		flow = d.trace.newID()
		d.trace.addEvent(typeInstant, work.track, work.end-1, d.awaited, d.flows[:0].fixed64(eventFlow, flow))
	}
	d.trace.addEvent(typeInstant, track, end, d.resumes, d.flows[:0].fixed64(eventFlow, flow))
}
