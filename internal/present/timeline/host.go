package timeline

import (
	"cmp"
	"maps"
	"slices"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

// This file draws what a thread did beside its calls: its NVTX ranges and its samples.
// A recording has only the ranges around each call and sample, so a range is drawn from the first of those to the last.

// hostTracks is what is still open on one thread's tracks.
type hostTracks struct {
	// Calls come sooner than the samples around them, so their ranges wait here.
	calls    []sighting
	ranges   []string // those that have begun, outermost first
	rangeEnd int64

	sample struct {
		attribution.ObservedSample
		start, end int64
		fields     *sampleFields
	}
}

type sighting struct {
	start, end int64
	ranges     []string
}

type sampleFields struct{ message }

type sampleKey struct {
	site  string
	state event.State
}

// A thread that is never sampled must not hold its calls for ever.
const mostHeldCalls = 1 << 12

func (d *drawing) hostOf(id event.ThreadID) *hostTracks {
	if d.hosts[id] == nil {
		d.hosts[id] = new(hostTracks)
	}
	return d.hosts[id]
}

func (d *drawing) noteRanges(call *attribution.ObservedCall) {
	ranges := event.Entry(d.catalog.Stacks, call.Stack).Ranges
	if len(ranges) == 0 && d.hosts[call.Thread] == nil {
		return
	}
	h := d.hostOf(call.Thread)
	if last := len(h.calls) - 1; last >= 0 && slices.Equal(h.calls[last].ranges, ranges) && call.Start-h.calls[last].end < joinedCalls {
		h.calls[last].end = call.End
		return
	}
	if h.calls = append(h.calls, sighting{call.Start, call.End, ranges}); len(h.calls) > mostHeldCalls {
		d.drawRangesBefore(call.Thread, h.calls[mostHeldCalls/2].start)
	}
}

// No sample is likely to fall between calls that are this close.
const joinedCalls = 100_000

func (d *drawing) drawRangesBefore(id event.ThreadID, time int64) {
	h, n := d.hostOf(id), 0
	for ; n < len(h.calls) && h.calls[n].start < time; n++ {
		d.drawRanges(id, h.calls[n])
	}
	h.calls = slices.Delete(h.calls, 0, n)
}

// drawRanges ends the ranges that a thread has left, and begins those that it has entered.
func (d *drawing) drawRanges(id event.ThreadID, seen sighting) {
	h, kept := d.hostOf(id), 0
	for kept < min(len(h.ranges), len(seen.ranges)) && h.ranges[kept] == seen.ranges[kept] {
		kept++
	}
	if len(h.ranges)+len(seen.ranges) > 2*kept {
		track := d.rows.thread(id).ranges.place(d.trace, 0, 0)
		for range h.ranges[kept:] {
			d.trace.addEvent(typeEnd, track, h.rangeEnd)
		}
		for _, name := range seen.ranges[kept:] {
			d.trace.addEvent(typeBegin, track, max(seen.start, h.rangeEnd), d.trace.name(name))
		}
	}
	h.ranges, h.rangeEnd = seen.ranges, max(h.rangeEnd, seen.end)
}

// ObserveSample joins the samples that follow each other at one site.
func (d *drawing) ObserveSample(sample attribution.ObservedSample) {
	h := d.hostOf(sample.Thread)
	d.drawRangesBefore(sample.Thread, sample.Time)
	d.drawRanges(sample.Thread, sighting{sample.Time, sample.Time, event.Entry(d.catalog.Stacks, sample.Stack).Ranges})

	stack, start := d.names.stack(sample.Stack), max(sample.Time-sample.Weight, h.sample.end, 0)
	key := sampleKey{stack.site, sample.State}
	if d.samples[key] == nil {
		d.samples[key] = &sampleFields{slices.Concat(d.trace.name(stack.site), d.trace.note("state", sample.State.String()))}
	}
	if h.sample.fields != d.samples[key] || start-h.sample.end > sample.Weight/2 {
		d.drawSample(h)
		h.sample.ObservedSample, h.sample.start, h.sample.fields = sample, start, d.samples[key]
	}
	h.sample.end = max(sample.Time, start)
}

func (d *drawing) drawSample(h *hostTracks) {
	if s := &h.sample; s.fields != nil {
		track := d.rows.thread(s.Thread).samples.place(d.trace, s.start, s.end)
		d.trace.addEvent(typeBegin, track, s.start, s.fields.message, d.names.stack(s.Stack).notes)
		d.trace.addEvent(typeEnd, track, s.end)
	}
}

func (d *drawing) finishHosts() {
	for _, id := range slices.SortedFunc(maps.Keys(d.hosts), cmp.Compare) {
		h := d.hosts[id]
		for _, seen := range append(h.calls, sighting{}) {
			d.drawRanges(id, seen)
		}
		d.drawSample(h)
	}
}
