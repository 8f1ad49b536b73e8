package attribution

import "math"

// This file recognises a loop that keeps a pace: it sleeps until a deadline, so whatever a step saves, it
// waits the longer. Such a wait is a pause. A sleep of a fixed length looks the same in one step, but not in many.

const (
	// Steps on a grid drift from it by no more than a late wake-up, and this much each for the clocks' rates.
	gridSlack, gridDrift = 100 * microsecond, 2 * microsecond
	// It takes so many steps more than two thirds of all to tell.
	spareVotes = 1
)

// The rates of video and of screens, whose periods are no whole milliseconds.
var frameRates = [...]int64{15, 24, 30, 60, 75, 90, 120, 144, 240}

// pacing is the evidence from the waits at one stack.
type pacing struct {
	rounds        int64
	absorbed      int64 // the rounds in which the wait changed by much more than the period did
	onGrid, drift int64 // those whose period was near a round one, and how far they were from it in all
}

func (p *pacing) keepsPace() bool {
	isMost := func(votes int64) bool { return 3*(votes-spareVotes) > 2*p.rounds }
	return isMost(p.absorbed) || isMost(p.onGrid) && max(p.drift, -p.drift) < gridSlack+gridDrift*p.onGrid
}

// paceWatch follows one thread from wake-up to wake-up. A wait is taken to last from one call to the next.
type paceWatch struct {
	blockedAt, wokeAt *pacing
	callEnd, woke     int64
	period, wait      int64 // the last ones
}

// addCall takes whether the thread is a rank's. A round period is then too little evidence: the others wait for its sleep.
func (w *paceWatch) addCall(start, end int64, isRank bool) {
	at, period, wait := w.blockedAt, start-w.woke, start-w.callEnd
	if w.blockedAt, w.callEnd = nil, end; at == nil {
		return
	}
	if at == w.wokeAt && period > 0 {
		at.rounds++
		if 2*distance(period, w.period) < distance(wait, w.wait) {
			at.absorbed++
		}
		if round := nearestRoundPeriod(period); !isRank && distance(period, round) < gridSlack {
			at.onGrid, at.drift = at.onGrid+1, at.drift+period-round
		}
	}
	w.wokeAt, w.woke, w.period, w.wait = at, start, period, wait
}

func nearestRoundPeriod(period int64) int64 {
	nearest := int64(math.Round(float64(period)/millisecond)) * millisecond
	for _, rate := range frameRates {
		if distance(period, second/rate) < distance(period, nearest) {
			nearest = second / rate
		}
	}
	return nearest
}

func distance(a, b int64) int64 { return max(a-b, b-a) }
