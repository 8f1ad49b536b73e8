package attribution_test

import (
	"math/rand/v2"
	"slices"
	"sort"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

const (
	us = 1000
	ms = 1000 * us
)

func blameOf(policy Policy, batches ...*event.Batch) *Blame {
	engine := New(policy)
	for _, batch := range batches {
		engine.Add(batch)
	}
	return engine.Finish()
}

// delivery cuts a whole run into batches, in a random order that keeps the
// watermark's promise unless lateness is set.
type delivery struct {
	batches  int
	lead     int64 // how much earlier than needed an event may come
	lateness int64 // how much too late
}

func (d delivery) cut(run *event.Batch, random *rand.Rand) []*event.Batch {
	moments := []int64{0}
	for _, call := range run.Calls {
		moments = append(moments, call.Start, call.End)
	}
	for _, sample := range run.Samples {
		moments = append(moments, sample.Time)
	}
	batches := make([]*event.Batch, d.batches)
	for i := range batches {
		batches[i] = &event.Batch{Watermark: moments[random.IntN(len(moments))] + random.Int64N(2)*random.Int64N(6*ms)}
	}
	sort.Slice(batches, func(i, j int) bool { return batches[i].Watermark < batches[j].Watermark })
	batches = append(batches, &event.Batch{})
	batches[0].SamplePeriod = run.SamplePeriod
	batches[0].Threads = run.Threads

	indexFor := func(due int64) int {
		arrival := due - random.Int64N(d.lead+1) + random.Int64N(d.lateness+1)
		return sort.Search(d.batches, func(i int) bool { return batches[i].Watermark > arrival })
	}
	// Going backwards keeps an order by making events earlier, never later.
	nextCall, nextChange := map[event.ThreadID]int{}, map[event.ProcessID]int{}
	for _, call := range slices.Backward(run.Calls) {
		b := batches[keepOrder(nextCall, call.Thread, indexFor(call.Start))]
		b.Calls = append(b.Calls, call)
	}
	for _, change := range slices.Backward(run.Coverage) {
		b := batches[keepOrder(nextChange, change.Process, indexFor(change.Time))]
		b.Coverage = append(b.Coverage, change)
	}
	for _, b := range batches {
		slices.Reverse(b.Calls)
		slices.Reverse(b.Coverage)
	}

	launchEnds, callAt := map[launchID]int64{}, callFinder(run)
	for _, note := range shuffled(run.Notes, random) {
		due := note.Time
		if call := callAt(note); call != nil {
			due = call.End
			launchEnds[launchID{run.Threads[call.Thread-1].Process, note.Correlation}] = due
		}
		b := batches[indexFor(due)]
		b.Notes = append(b.Notes, note)
	}
	for _, record := range run.Work {
		// The records of a launch that was not seen come before any of them starts.
		if id := (launchID{record.Process, record.Correlation}); launchEnds[id] == 0 {
			launchEnds[id] = firstStart(run, id)
		}
	}
	for _, record := range shuffled(run.Work, random) {
		b := batches[indexFor(launchEnds[launchID{record.Process, record.Correlation}])]
		b.Work = append(b.Work, record)
	}
	for _, sample := range shuffled(run.Samples, random) {
		b := batches[indexFor(sample.Time)]
		b.Samples = append(b.Samples, sample)
	}
	for _, edge := range shuffled(run.Window, random) {
		b := batches[indexFor(edge.Time)]
		b.Window = append(b.Window, edge)
	}
	for _, exit := range run.Exits {
		b := batches[indexFor(exit.Time)]
		b.Exits = append(b.Exits, exit)
	}
	return batches
}

type launchID struct {
	process     event.ProcessID
	correlation uint32
}

func firstStart(run *event.Batch, id launchID) int64 {
	first := int64(never)
	for _, record := range run.Work {
		if (launchID{record.Process, record.Correlation}) == id {
			first = min(first, record.Start)
		}
	}
	return first
}

func keepOrder[ID comparable](next map[ID]int, id ID, index int) int {
	if later, ok := next[id]; ok {
		index = min(index, later)
	}
	next[id] = index
	return index
}

func shuffled[T any](items []T, random *rand.Rand) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// callFinder returns a function that gives the call that a note is about.
func callFinder(run *event.Batch) func(event.Note) *event.Call {
	byThread := map[event.ThreadID][]*event.Call{}
	for i := range run.Calls {
		byThread[run.Calls[i].Thread] = append(byThread[run.Calls[i].Thread], &run.Calls[i])
	}
	return func(note event.Note) *event.Call {
		calls := byThread[note.Thread]
		if i := sort.Search(len(calls), func(i int) bool { return calls[i].End >= note.Time }); i < len(calls) && calls[i].Start <= note.Time {
			return calls[i]
		}
		return nil
	}
}

func total(blame *Blame, value func(Values) int64) (sum int64) {
	for _, row := range blame.Rows {
		sum += value(row.Values)
	}
	return sum
}

func wait(v Values) int64      { return v.Wait }
func waitCause(v Values) int64 { return v.WaitCause }
func gpuIdle(v Values) int64   { return v.GPUIdle }
func gpuTime(v Values) int64   { return v.GPUTime }
func hostTime(v Values) int64  { return v.HostTime }
func syncs(v Values) int64     { return v.Syncs }
func gaps(v Values) int64      { return v.Gaps }
func launches(v Values) int64  { return v.Launches }
func copied(v Values) int64    { return v.Copied }

type fataler interface {
	Helper()
	Fatalf(format string, arguments ...any)
}

// checkBooks checks what holds of any result, whatever the events were.
func checkBooks(t fataler, blame *Blame) {
	t.Helper()
	if waited, caused := total(blame, wait), total(blame, waitCause); waited != caused {
		t.Fatalf("wait is %d, but wait_cause is %d", waited, caused)
	}
	idle, keys := map[event.DeviceID]int64{}, map[Key]bool{}
	for _, row := range blame.Rows {
		if keys[row.Key] || row.GPUIdle < 0 || row.Gaps < 0 {
			t.Fatalf("the row %+v is repeated or negative", row)
		}
		idle[row.Device] += row.GPUIdle
		keys[row.Key] = true
	}
	for _, d := range blame.Devices {
		accounted, span := d.Busy+d.Idle+d.Unknown, d.LastEnd-d.FirstStart
		if idle[d.Device] != d.Idle || d.RepeatingIdle > d.Idle || d.RepeatingBusy > d.Busy ||
			accounted > span || accounted < span && !blame.Window.Limited {
			t.Fatalf("the rows have %d of gpu_idle, and the totals are %+v", idle[d.Device], d)
		}
		delete(idle, d.Device)
	}
	for device, time := range idle {
		if time != 0 {
			t.Fatalf("device %d has no totals, but %d of gpu_idle", device, time)
		}
	}
}
