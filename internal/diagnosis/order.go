package diagnosis

import (
	"cmp"
	"slices"
	"time"
)

// The gain of a wait is made of idle time, so two findings can promise the same seconds. Those
// go first to a cause that can be removed, then to the wait, and last to plain host code, for
// which the remedy is to overlap it. A finding below another with which it shares time
// prints only what it adds.

// withinReach is how many times a wait's gain an overlapping finding must save to outrank it. Those are the
// harder edits: host code saves all its time only by vanishing, and a graph needs fixed shapes and addresses.
var withinReach = map[string]time.Duration{patternCode: 3, patternCPUTensors: 3, patternLaunches: 2}

// A cause that comes less than once in this many times that a wait does fills few of the gaps that the wait opens.
const muchRarer = 16

// ranked is a finding on its way to its rank.
type ranked struct {
	Finding
	after []*ranked
}

// order takes the least saving that is worth a figure.
func order(findings []Finding, v Verdict, least time.Duration) []Finding {
	all := make([]*ranked, len(findings))
	for i, f := range findings {
		f.AloneSaves = f.Saves
		all[i] = &ranked{Finding: f}
	}
	shares := newSharing(findings, v)
	// The first order goes by what each would add to all the others.
	for _, f := range all {
		shared, _ := shares.with(f, all)
		f.Saves -= shared
	}
	sortBySavings(all)
	for i, f := range all {
		shares.giveWay(f, all[:i], least)
	}
	sortBySavings(all)
	all = joinEdits(all)
	sortBySavings(all)
	return withRanks(all)
}

func sortBySavings(all []*ranked) {
	slices.SortStableFunc(all, func(a, b *ranked) int {
		return cmp.Or(compareFlags(a.Passive, b.Passive), cmp.Compare(b.Saves, a.Saves), cmp.Compare(b.Time, a.Time))
	})
}

// compareFlags puts false first.
func compareFlags(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func withRanks(all []*ranked) []Finding {
	findings := make([]Finding, len(all))
	for i, f := range all {
		for rank, other := range all {
			if slices.Contains(f.after, other) {
				f.After = append(f.After, rank+1)
			}
		}
		findings[i] = f.Finding
	}
	return findings
}

// sharing divides the time that several findings promise. A run does not say which gaps
// removing the waits would close, so all are taken to shrink alike.
type sharing struct {
	closed, idle      time.Duration // what removing the waits would close, of all idle time
	stalls            time.Duration // of the latter
	waits, plainWaits time.Duration // what they save; the latter without those that are removable causes
}

func newSharing(findings []Finding, v Verdict) sharing {
	s := sharing{closed: min(v.Gain, v.Idle), idle: v.Idle}
	for _, f := range findings {
		if f.isStall {
			s.stalls += max(f.Saves, f.Time/time.Duration(max(v.GPUs, 1)))
		}
		if f.Kind == Wait {
			s.waits += f.Saves
		}
		if f.Kind == Wait && !f.removable {
			s.plainWaits += f.Saves
		}
	}
	return s
}

// claim is the time of a rival's to which it has a better right than a finding has.
func (s sharing) claim(rival, f *ranked) time.Duration {
	switch {
	case f.removable || f.AloneSaves == 0:
	case rival.Kind == Wait && (f.Kind == Idle || f.Kind == Wait && rival.removable):
		return rival.AloneSaves
	case rival.Kind == OtherRanks && f.Kind == Wait:
		return rival.ofWaits
	case rival.isStall && f.Kind == Wait:
		// The waits' gain goes to the other gaps first.
		return Fraction(rival.AloneSaves, max(0, s.closed-max(0, s.idle-s.stalls)), s.stalls)
	case rival.Kind == Idle && f.Kind == Wait && rival.removable && (rival.Count == 0 || rival.Count*muchRarer >= f.Count):
		return Fraction(rival.AloneSaves, s.closed, s.idle)
	}
	return 0
}

// with returns how much of a finding's saving goes to some others, and to which.
func (s sharing) with(f *ranked, others []*ranked) (shared time.Duration, rivals []*ranked) {
	var claimed time.Duration
	for _, other := range others {
		if claim := s.claim(other, f); claim > 0 {
			claimed, rivals = claimed+claim, append(rivals, other)
		}
	}
	if f.Kind == Wait {
		return Fraction(f.AloneSaves, min(claimed, s.plainWaits), s.plainWaits), rivals
	}
	usual := max(s.idle-s.stalls, 0)
	shared = min(Fraction(f.AloneSaves, min(s.closed, usual), usual), claimed)
	if gain := min(s.closed, claimed); f.AloneSaves <= withinReach[f.Cause]*gain {
		shared = max(shared, f.AloneSaves-gain*9/10)
	}
	return shared, rivals
}

// giveWay leaves a finding with what it adds to those above it.
func (s sharing) giveWay(f *ranked, above []*ranked, least time.Duration) {
	shared, rivals := s.with(f, above)
	if i := slices.IndexFunc(above, func(other *ranked) bool { return other.borrows }); i >= 0 && f.lent > 0 {
		shared, rivals = min(shared+f.lent, f.AloneSaves), append(rivals, above[i])
	}
	if shared < f.AloneSaves/20 {
		f.Saves = f.AloneSaves
		if f.Kind == Idle && s.waits >= f.Saves/20 {
			f.Shared = min(f.Saves, s.waits)
		} else if f.ofWaits >= least && slices.ContainsFunc(above, func(other *ranked) bool { return other.Kind == Wait && other.Saves > 0 }) {
			f.Shared = f.ofWaits
		}
		return
	}
	f.Saves, f.after = f.AloneSaves-shared, rivals
	if f.Saves < least {
		f.Saves = 0
	}
}
