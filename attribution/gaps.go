package attribution

import (
	"maps"
	"slices"
	"sort"
)

// weights says how much of something goes to each key.
type weights map[Key]int64

func (w *weights) add(key Key, weight int64) {
	if *w == nil {
		*w = weights{}
	}
	(*w)[key] += weight
}

// tally is what one thread did during part of a gap.
type tally struct {
	sampled weights
	waited  []waitedPart
}

type waitedPart struct {
	site *row
	time int64
}

// pool gathers a thread's gaps on one device that are too short to be sampled
// one by one.
type pool struct {
	device  DeviceID
	sampled weights
	endedBy map[*row]*pooled
	// Most gaps are ended by the same launch as the last.
	lastOrigin *row
	last       *pooled
}

type pooled struct {
	time, count int64
}

// explainGaps blames the device's gaps that ended before a time. It returns the
// time before which it needs no more samples or waits.
func (e *Engine) explainGaps(d *device, until int64) int64 {
	n := sort.Search(len(d.upcoming), func(i int) bool { return d.upcoming[i].time >= until })
	for _, next := range d.upcoming[:n] {
		e.reach(d, next.work)
	}
	d.upcoming = dropFirst(d.upcoming, n)
	d.doubts = slices.DeleteFunc(d.doubts, func(about *doubt) bool { return about.end <= d.reached })

	// Summing up the open gap as it grows keeps memory flat while a device idles.
	for _, next := range d.upcoming {
		until = min(until, next.work.handedOver)
	}
	if !d.started {
		if len(d.upcoming) > 0 {
			until = max(until, d.upcoming[0].time)
		}
		return until
	}
	opened, isOpen := e.window.openSince(until)
	if !isOpen {
		return until
	}
	start := max(d.idleFrom(forever), opened)
	d.startTallies(start)
	if from := max(start, d.talliedUntil); from < until {
		for _, t := range e.threads {
			sum := d.tallies[t]
			if sum == nil {
				sum = new(tally)
			}
			if e.addToTally(sum, t, start, from, until); sum.sampled != nil || sum.waited != nil {
				if d.tallies == nil {
					d.tallies = map[*thread]*tally{}
				}
				d.tallies[t] = sum
			}
		}
		d.talliedUntil = until
	}
	return max(start, d.talliedUntil)
}

// idleFrom returns when the device is known to have run out of work, or limit.
func (d *device) idleFrom(limit int64) int64 {
	from := d.reached
	for _, about := range d.doubts {
		from = max(from, about.end)
	}
	return min(from, limit)
}

// startTallies drops what was summed up for another gap.
func (d *device) startTallies(start int64) {
	if d.talliedFrom != start {
		d.tallies, d.talliedFrom, d.talliedUntil = nil, start, start
	}
}

// reach accounts for the device's time up to the end of its next work.
func (e *Engine) reach(d *device, w *work) {
	totals := &d.totals
	if !w.outside && !d.started && w.timed {
		d.started, totals.FirstStart, d.reached = true, w.start, max(d.reached, w.start)
	}
	counts := d.started && !w.outside
	if counts && w.start > d.reached {
		opened, _ := e.window.openSince(w.handedOver)
		start := max(d.reached, opened)
		from := max(d.idleFrom(w.start), start)
		totals.Unknown += from - start
		totals.Idle += w.start - from
		if from < w.start {
			d.startTallies(from)
			e.blameGap(d, from, w)
		}
	}
	d.reached = max(d.reached, w.start)
	if !w.timed {
		d.doubts = slices.DeleteFunc(d.doubts, func(about *doubt) bool { return about.end <= w.start })
		d.doubts = append(d.doubts, d.doubtOf[w])
		delete(d.doubtOf, w)
	} else if w.end > d.reached {
		if counts {
			totals.Busy += w.end - d.reached
		}
		d.reached = w.end
	}
	if counts {
		totals.LastEnd = max(totals.LastEnd, w.start, min(w.end, d.reached))
	}
}

// blameGap charges the time from start until w began.
func (e *Engine) blameGap(d *device, start int64, w *work) {
	handedOver := max(w.handedOver, start)
	counted := false
	if w.thread != nil && handedOver > start {
		counted = e.blameHost(d, w, start, handedOver)
	}
	rest := e.latencyOf(w)
	switch {
	case w.thread == nil:
		rest, handedOver = e.ledger.row(w.origin.withLeaf(Unknown)), start
	case w.pred != nil && (w.pred.leaf.Kind == HostFunction || w.pred.leaf.Kind == StreamOperation):
		rest = w.pred.origin
	}
	rest.GPUIdle += w.start - handedOver
	if !counted {
		rest.Gaps++
	}
}

// blameHost charges part of a gap to what the launching thread did in it, and
// reports whether any of that was host work.
func (e *Engine) blameHost(d *device, w *work, start, end int64) bool {
	t := w.thread
	var waited [2]waitedPart
	sum := tally{waited: waited[:0]}
	if earlier := d.tallies[t]; earlier != nil {
		sum = *earlier
	}
	e.addToTally(&sum, t, start, max(start, d.talliedUntil), end)

	time := end - start
	for _, part := range sum.waited {
		key := part.site.withLeaf(Driver)
		key.Device = w.device
		// The parts can exceed the gap only if events came after their watermark.
		share := min(part.time, time)
		e.ledger.row(key).GPUIdle += share
		time -= share
	}
	switch {
	case time == 0:
		return false
	case time < samplingPeriod:
		t.pool(w.device).add(w.origin, time, sum.sampled)
	case sum.sampled == nil:
		e.chargeUnsampled(w.origin, pooled{time, 1})
	default:
		e.shareAmong(sum.sampled, w.device, pooled{time, 1})
	}
	return true
}

// addToTally adds what a thread did between two times, in a gap that began at start.
func (e *Engine) addToTally(sum *tally, t *thread, start, from, to int64) {
	if from >= to {
		return
	}
	for _, span := range t.waited[t.firstWaitAfter(from):] {
		if span.start >= to {
			break
		}
		i := slices.IndexFunc(sum.waited, func(part waitedPart) bool { return part.site == span.site })
		if i < 0 {
			i, sum.waited = len(sum.waited), append(sum.waited, waitedPart{site: span.site})
		}
		sum.waited[i].time += min(span.end, to) - max(span.start, from)
	}
	for _, sample := range t.samples[samplesBefore(t.samples, from):] {
		if sample.Time >= to {
			break
		}
		// One sample can stand for a long call that began before the gap.
		weight := min(sample.Weight, sample.Time-start+samplingPeriod)
		key := Key{Stack: sample.Stack, Group: t.Group, State: sample.State}
		var causes []Sample
		if sample.OnPeer {
			causes = e.likelyCauses(sample)
		}
		if len(causes) == 0 {
			sum.sampled.add(key, weight)
		}
		split := divider{total: weight, sum: int64(len(causes))}
		for _, cause := range causes {
			key.Meanwhile = cause.Stack
			sum.sampled.add(key, split.share(1))
		}
	}
}

func (t *thread) pool(device DeviceID) *pool {
	for _, p := range t.pools {
		if p.device == device {
			return p
		}
	}
	p := &pool{device: device, endedBy: map[*row]*pooled{}}
	t.pools = append(t.pools, p)
	return p
}

func (p *pool) add(origin *row, time int64, sampled weights) {
	if p.lastOrigin != origin {
		if p.endedBy[origin] == nil {
			p.endedBy[origin] = new(pooled)
		}
		p.lastOrigin, p.last = origin, p.endedBy[origin]
	}
	p.last.time += time
	p.last.count++
	for key, weight := range sampled {
		p.sampled.add(key, weight)
	}
}

func (e *Engine) settlePools(t *thread) {
	for _, p := range t.pools {
		var total pooled
		for origin, gaps := range p.endedBy {
			if p.sampled == nil {
				e.chargeUnsampled(origin, *gaps)
			}
			total.time += gaps.time
			total.count += gaps.count
		}
		e.shareAmong(p.sampled, p.device, total)
	}
	t.pools = nil
}

func (e *Engine) chargeUnsampled(origin *row, gaps pooled) {
	r := e.ledger.row(Key{Stack: origin.Stack, Group: origin.Group, Device: origin.Device, Leaf: Leaf{Kind: Unsampled}})
	r.GPUIdle += gaps.time
	r.Gaps += gaps.count
}

// shareAmong divides gaps among samples by their weights. A single gap is
// counted at the heaviest.
func (e *Engine) shareAmong(sampled weights, device DeviceID, gaps pooled) {
	keys := slices.SortedFunc(maps.Keys(sampled), compareKeys)
	var sum int64
	heaviest := 0
	for i, key := range keys {
		sum += sampled[key]
		if sampled[key] > sampled[keys[heaviest]] {
			heaviest = i
		}
	}
	time, count := divider{total: gaps.time, sum: sum}, divider{total: gaps.count, sum: sum}
	for i, key := range keys {
		weight := sampled[key]
		key.Device = device
		r := e.ledger.row(key)
		r.GPUIdle += time.share(weight)
		if gaps.count > 1 {
			r.Gaps += count.share(weight)
		} else if i == heaviest {
			r.Gaps++
		}
	}
}
