package attribution

import (
	"cmp"
	"encoding/binary"
	"slices"

	"gpublame/attribution/event"
	"gpublame/attribution/loops"
)

// This file gives each row its phase, once it is known when the loops ran. Rows have no
// times, so one is a loop's if its stack was in use while a loop ran. That is too coarse for
// long gaps, such as a first step's compiling, which are kept with their times.

// phases knows when each stack was in use.
type phases struct {
	catalog  *event.Catalog
	byStack  []*stackUse
	byFrames map[string]*stackUse
}

// stackUse is shared by the stacks that differ only in their ranges.
type stackUse struct {
	seen        lifetime
	firstCalled event.StackID
	waited      map[event.Reason]*lifetime // for calls that wait only sometimes
	blocks      blockedUse
}

type lifetime struct{ first, last int64 }

func (l *lifetime) extend(time int64) {
	if l.last == 0 {
		l.first = time
	}
	l.first, l.last = min(l.first, time), max(l.last, time, 1)
}

func (l *lifetime) mayBeIn(spans loops.Spans) bool {
	return spans.Overlap(l.first, l.last) || l.last == 0 && spans != nil
}

func (ph *phases) use(stack event.StackID) *stackUse {
	if int(stack) < len(ph.byStack) && ph.byStack[stack] != nil {
		return ph.byStack[stack]
	}
	var frames []byte
	for _, location := range event.Entry(ph.catalog.Stacks, stack).Locations {
		frames = binary.AppendUvarint(frames, uint64(location))
	}
	use := cmp.Or(ph.byFrames[string(frames)], new(stackUse))
	if *event.Slot(&ph.byStack, stack) = use; frames != nil {
		ph.byFrames[string(frames)] = use
	}
	return use
}

// noteWait tells a launch that loaded its kernel at start-up from the launches of the loop.
func (ph *phases) noteWait(w *wait) {
	if w.op.IsWaitOnly() {
		return
	}
	use := ph.use(w.site.Stack)
	if use.waited[w.site.Reason] == nil {
		if use.waited == nil {
			use.waited = map[event.Reason]*lifetime{}
		}
		use.waited[w.site.Reason] = new(lifetime)
	}
	use.waited[w.site.Reason].extend(w.start)
}

func (ph *phases) phaseOf(key *Key, during loops.Spans) Phase {
	use := ph.use(cmp.Or(key.Waiter, key.Stack))
	// A framework's thread waits in one place for the set-up's code and for the loop's.
	if cmp.Or(use.waited[key.Reason], &use.seen).mayBeIn(during) && (key.Meanwhile == 0 || ph.use(key.Meanwhile).seen.mayBeIn(during)) {
		return Repeating
	}
	return OneOff
}

// settle returns a ledger in which every row has its final key.
func (ph *phases) settle(booked *ledger, gaps longGaps, during loops.During, totals map[event.DeviceID]*DeviceTotals) *ledger {
	var settled ledger
	inLongGaps := map[Key]idle{}
	book := func(key Key, phase Phase, values Values, busy int64) {
		if values == (Values{}) && busy == 0 {
			return
		}
		if values.WaitCause == 0 {
			key.Waiter = 0
		}
		isAnswered := key.Meanwhile != 0 || phase == OneOff && during.Host != nil
		if d := totals[key.Device]; key.Phase == AwaitingRequest || key.State == event.Blocked && ph.use(key.Stack).blocks.awaitsRequests(isAnswered) {
			awaiting := key
			awaiting.Phase = AwaitingRequest
			settled.row(awaiting).addIdle(idle{values.GPUIdle, values.Gaps})
			values.GPUIdle, values.Gaps = 0, 0
		} else if d != nil && phase == Repeating {
			d.RepeatingBusy, d.RepeatingIdle = d.RepeatingBusy+busy, d.RepeatingIdle+values.GPUIdle
		}
		key.Phase = phase
		settled.row(key).Add(&values)
	}
	warmUpWork, warmUpIdle := ph.weighWarmUp(during.WarmUp, booked, gaps)
	for _, gap := range gaps {
		for _, share := range gap.shares {
			sum := inLongGaps[share.Key]
			sum.add(share.idle)
			inLongGaps[share.Key] = sum
			oneOff := share.idle
			// The warm-up may lie in another loop's time, as that of a policy's updates does in its rollouts'.
			if gap.isIn(during.WarmUp.Spans) && ph.phaseOf(&share.Key, during.Host) == Repeating {
				oneOff = idle{time: warmUpIdle.excessInWarmUp(ph.use(share.Stack), share.time)}
			} else if gap.isIn(during.GPU) {
				oneOff = idle{}
			}
			book(share.Key, OneOff, Values{GPUIdle: oneOff.time, Gaps: oneOff.count}, 0)
			book(share.Key, Repeating, Values{GPUIdle: share.time - oneOff.time, Gaps: share.count - oneOff.count}, 0)
		}
	}
	for r := range booked.all {
		values, long, busy, alone := r.Values, inLongGaps[r.Key], r.busy, r.alone
		values.GPUIdle, values.Gaps = values.GPUIdle-long.time, values.Gaps-long.count
		phase := ph.phaseOf(&r.Key, during.Host)
		if use := ph.use(r.Stack); phase == Repeating && warmUpWork.excess(use) > 0 {
			oneOff := warmUpWork.excessIn(use, values.GPUTime)
			book(r.Key, OneOff, Values{GPUTime: oneOff}, 0)
			values.GPUTime, busy, alone = values.GPUTime-oneOff, busy-warmUpWork.excessIn(use, busy), alone-warmUpWork.excessIn(use, alone)
		}
		book(r.Key, phase, values, busy)
		if d := totals[r.Device]; d != nil {
			d.Slowed, d.Collectives = d.Slowed+r.slowed, d.Collectives+r.alone
			if phase == Repeating {
				d.RepeatingSlowed, d.RepeatingCollectives = d.RepeatingSlowed+r.slowed, d.RepeatingCollectives+alone
			}
		}
	}
	return &settled
}

// longGaps is the longest gaps, longest first.
type longGaps []longGap

type longGap struct {
	span
	shares []gapShare
}

func (gap *longGap) isIn(spans loops.Spans) bool {
	middle := gap.start + (gap.end-gap.start)/2
	return spans.Overlap(middle, middle)
}

type gapShare struct {
	Key
	idle
}

func (all longGaps) hasRoomFor(length int64) bool {
	return len(all) < mostLongGaps || length > all[mostLongGaps-1].end-all[mostLongGaps-1].start
}

func (all *longGaps) add(gap longGap) {
	i, _ := slices.BinarySearchFunc(*all, gap, func(a, b longGap) int {
		return cmp.Or(cmp.Compare(b.end-b.start, a.end-a.start), cmp.Compare(a.start, b.start))
	})
	*all = slices.Insert(*all, i, gap)
	*all = (*all)[:min(len(*all), mostLongGaps)]
}
