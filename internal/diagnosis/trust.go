package diagnosis

import (
	"math"
	"slices"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/present/screen"
)

// Nearly every run has a few truncated samples. They are a loss only if fewer
// stacks than this percentage are whole.
const wholeEnough = 99

// stackSums weighs the stacks that lack their outer frames.
type stackSums struct {
	calls, truncatedCalls int64         // launches and syncs, in the whole run
	time, truncatedTime   time.Duration // waited or idle, in the part that the verdict is about
}

func (t *stackSums) add(s *sample, isTruncated bool) {
	calls, spent := s.Launches+s.Syncs, time.Duration(0)
	if s.counts {
		spent = s.wait + s.idle
	}
	t.calls, t.time = t.calls+calls, t.time+spent
	if isTruncated {
		t.truncatedCalls, t.truncatedTime = t.truncatedCalls+calls, t.truncatedTime+spent
	}
}

func (t *stackSums) wholePercent() float64 {
	tenths := func(truncated, all int64) float64 { return math.Ceil(1000 * float64(truncated) / float64(max(all, 1))) }
	return (1000 - max(1, tenths(t.truncatedCalls, t.calls), tenths(int64(t.truncatedTime), int64(t.time)))) / 10
}

func (a *analysis) trust(t Breakdown) Trust {
	trust := Trust{
		Losses: []Loss{}, Notices: a.run.Notices.Texts(),
		Stacks: a.stacks.calls, TruncatedStacks: a.stacks.truncatedCalls, WholePercent: 100, Cost: a.run.Cost + t.Recorder,
	}
	isTruncation := func(loss event.Loss) bool { return loss.Kind == event.TruncatedStacks }
	if slices.ContainsFunc(a.run.Losses, isTruncation) {
		trust.WholePercent = a.stacks.wholePercent()
	}
	for _, loss := range a.run.Losses {
		if !isTruncation(loss) || trust.WholePercent < wholeEnough {
			trust.Losses = append(trust.Losses, Loss{loss.Count, loss.Plural(), loss})
		}
	}
	trust.Notices = append(trust.Notices, a.finder.Unmatched()...)
	// Older recordings do not say where their cost fell, so it is still in the verdict.
	if other := t.boundWithout(a.runTime(a.run.Cost)); t.Recorder == 0 && other != t.bound() {
		trust.CouldBe = other
	}
	return trust
}

func (l Loss) String() string { return screen.Loss(l.of) }
