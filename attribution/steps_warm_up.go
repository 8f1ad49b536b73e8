package attribution

import "gpublame/attribution/loops"

// A loop's counts and gains take in its warm-up steps, since rows have no times. So that the figures of a
// step come out right, those steps count as usual ones: what they took beyond that is one-off.

// warmUpTimes is one kind of time, by stack.
type warmUpTimes struct {
	share         float64 // see loops.WarmUp
	inWarmUp, all map[*stackUse]int64
}

// weighWarmUp returns the GPU time and the long gaps of the stacks that had some in the warm-up.
func (ph *phases) weighWarmUp(warmUp loops.WarmUp, booked *ledger, gaps longGaps) (work, idle warmUpTimes) {
	work = warmUpTimes{warmUp.Share, map[*stackUse]int64{}, map[*stackUse]int64{}}
	idle = warmUpTimes{warmUp.Share, map[*stackUse]int64{}, map[*stackUse]int64{}}
	if warmUp.Spans == nil {
		return work, idle
	}
	for stack, time := range warmUp.Work {
		work.inWarmUp[ph.use(stack)] += time
	}
	for _, gap := range gaps {
		if gap.isIn(warmUp.Spans) {
			for _, share := range gap.shares {
				idle.inWarmUp[ph.use(share.Stack)] += share.time
			}
		}
	}
	for r := range booked.all {
		work.add(ph.use(r.Stack), r.GPUTime)
		idle.add(ph.use(r.Stack), r.GPUIdle)
	}
	return work, idle
}

func (w warmUpTimes) add(use *stackUse, time int64) {
	if time > 0 && w.inWarmUp[use] > 0 {
		w.all[use] += time
	}
}

// excess is 0 for a stack that took under half as long again as in the later steps.
func (w warmUpTimes) excess(use *stackUse) int64 {
	inWarmUp := min(w.inWarmUp[use], w.all[use])
	if usual := int64(w.share * float64(w.all[use]-inWarmUp)); inWarmUp > usual+usual/2 {
		return inWarmUp - usual
	}
	return 0
}

// excessIn returns that of a part of all the stack's time.
func (w warmUpTimes) excessIn(use *stackUse, part int64) int64 {
	return portion(part, w.excess(use), w.all[use])
}

// excessInWarmUp returns that of a part of the stack's time in the warm-up.
func (w warmUpTimes) excessInWarmUp(use *stackUse, part int64) int64 {
	return portion(part, w.excess(use), w.inWarmUp[use])
}

func portion(whole, part, of int64) int64 {
	if part == 0 {
		return 0
	}
	return min(whole, int64(float64(whole)*(float64(part)/float64(of))+0.5))
}
