package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"gpublame/internal/diagnosis/sites"
)

// An edit changes a few functions. A machine that is loaded, throttled or just another one changes them all.

const (
	// A change is not one of the host's speed if it goes with so many functions.
	mostEdited = 2
	// Less is within what two runs on one machine differ by.
	leastHostChange = 1.05
	// Released profiles do not tell theirs.
	usualSamplePeriod = 4 * time.Millisecond
)

// HostFactor is how many times as long all host code took in one run as in another. 0 means that it did not change alike.
type HostFactor float64

// String says what follows from it.
func (f HostFactor) String() string {
	return fmt.Sprintf("All host code alike took %.2f times as long, for the same GPU work. "+
		"That points to the machine (its load, cores or clock) or the runtime, not to a line: compare runs made in turn on one machine.", f)
}

// hostWork is how long the threads that launch work ran in each function.
func (a *analysis) hostWork() (work tally[sites.Key]) {
	for i, function := range a.host.values {
		work.add(a.host.keys[i].Key(), a.runTime(function.working))
	}
	return work
}

// HostAgainst takes another run of the program. Both reports must have been made to be compared.
func (r *Report) HostAgainst(base *Report) HostFactor {
	scale := r.StepsAgainst(base)
	isSame := func(is, was, within float64) bool { return math.Abs(is-was*scale) <= within*is }
	if r.Light != base.Light || r.Timed != base.Timed || r.Lanes != base.Lanes ||
		!isSame(float64(r.loopLaunches), float64(base.loopLaunches), 0.02) || !isSame(float64(r.Verdict.Busy), float64(base.Verdict.Busy), 0.1) {
		return 0
	}
	var functions table[sites.Key, hostChange]
	for i, key := range base.hostWork.keys {
		functions.at(key).was = scale * float64(*base.hostWork.values[i])
	}
	for i, key := range r.hostWork.keys {
		functions.at(key).is = float64(*r.hostWork.values[i])
	}
	changes := slices.Clone(functions.values)
	all := sumOfChanges(changes)
	sortBy(changes, func(c *hostChange) time.Duration {
		return time.Duration((c.is - c.was) * math.Copysign(1, all.is-all.was))
	})
	rest := sumOfChanges(changes[min(mostEdited, len(changes)):])
	if rest.was == 0 || rest.is == 0 || math.Abs(all.logarithm()) < math.Log(leastHostChange) {
		return 0
	}
	// A new sleep or sync may have changed the run by more than the host's speed did.
	if math.Abs(r.length()-base.length()*scale) > 1.5*math.Abs(all.is-all.was) {
		return 0
	}
	// Samples fall at even distances, so their counts vary less than those of random events do, which this takes.
	chance := math.Sqrt(float64(r.samplePeriod)*rest.is + float64(base.samplePeriod)*rest.was*scale)
	if rest.logarithm()/all.logarithm() < 0.6 || math.Abs(rest.is-rest.was) < chance {
		return 0
	}
	return HostFactor(all.is / all.was)
}

// length is that of the part that repeats.
func (r *Report) length() float64 {
	if l := r.MainLoop(); l != nil && !r.Timed {
		return float64(l.Time)
	}
	return float64(cmp.Or(r.Verdict.Span(), r.Wall))
}

type hostChange struct{ was, is float64 }

func (c hostChange) logarithm() float64 { return math.Log(c.is / c.was) }

func sumOfChanges(all []*hostChange) (sum hostChange) {
	for _, c := range all {
		sum = hostChange{sum.was + c.was, sum.is + c.is}
	}
	return sum
}
