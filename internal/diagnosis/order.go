package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The gain of a wait is made of idle time, so two findings can promise the same seconds. Those
// go first to a cause that can be removed, then to the wait, and last to plain host code, for
// which the remedy is to overlap it. A finding below another with which it shares time
// prints only what it adds.

// A wait outranks host code that it overlaps, unless that is over this many times as long.
const withinReach = 3

const muchRarer = 16

// order takes the least saving that is worth a figure. A run does not say which gaps removing
// the waits would close, so all are taken to shrink alike, but for the largest piece of plain host
// code: to overlap that is the same edit as to remove the wait, so it gives way in full.
func order(findings []Finding, t Breakdown, least time.Duration) []Finding {
	closed, idle := t.IdleSyncs, t.idle()
	type ranked struct {
		Finding
		index int
		own   time.Duration // what it saves that no finding with a better claim does
	}
	var ofWaits, plainWaits, removable, largestCode time.Duration
	for _, f := range findings {
		if f.Cause == patternCode {
			largestCode = max(largestCode, f.Saves)
		}
		if f.Kind == Wait {
			ofWaits += f.Saves
		}
		switch {
		case f.Kind == Wait && !f.removable:
			plainWaits += f.Saves
		case f.Kind == Wait:
			removable += f.Saves
		}
	}
	// A cause that comes far less often than a wait fills few of the gaps that the wait opens.
	behind := func(wait, cause *Finding) time.Duration {
		if cause.Kind == OtherRanks {
			return cause.ofWaits
		}
		if cause.Kind != Idle || !cause.removable || cause.Count > 0 && cause.Count*muchRarer < wait.Count {
			return 0
		}
		return Fraction(cause.Saves, closed, idle)
	}
	sharedWith := func(f *Finding, others time.Duration) time.Duration {
		switch f.Kind {
		case Wait:
			return Fraction(f.Saves, min(others, plainWaits), plainWaits)
		case Idle:
			if f.Cause == patternCode && f.Saves == largestCode {
				shared := min(f.Saves, closed, others)
				// The rest would take the code to vanish, so it stays below a wait that is within reach.
				if f.Saves <= withinReach*shared {
					shared = max(shared, f.Saves-shared*9/10)
				}
				return shared
			}
			return min(Fraction(f.Saves, closed, idle), others)
		}
		return 0
	}
	all := make([]ranked, len(findings))
	for i, f := range findings {
		all[i] = ranked{f, i, f.Saves}
		if f.Kind == Wait && !f.removable {
			causes := removable
			for j := range findings {
				causes += behind(&f, &findings[j])
			}
			all[i].own -= sharedWith(&f, causes)
		} else if !f.removable {
			all[i].own -= sharedWith(&f, ofWaits)
		}
	}
	sortRanked := func() {
		slices.SortStableFunc(all, func(a, b ranked) int {
			return cmp.Or(compareFlags(a.Passive, b.Passive), cmp.Compare(b.own, a.own), compareFlags(a.Saves == 0, b.Saves == 0), cmp.Compare(b.Time, a.Time))
		})
	}
	sortRanked()

	// A wait gives way only to causes above it, and host code only to waits above it.
	after := make([][]int, len(all))
	for i := range all {
		f := &all[i]
		var above time.Duration
		for _, other := range all[:i] {
			switch whole := findings[other.index].Saves; {
			case f.removable || f.Saves == 0 || whole == 0:
				continue
			case f.Kind == Wait && behind(&f.Finding, &findings[other.index]) > 0:
				above += behind(&f.Finding, &findings[other.index])
			case other.Kind == Wait && (f.Kind == Idle || f.Kind == Wait && other.removable):
				above += whole
			default:
				continue
			}
			after[f.index] = append(after[f.index], other.index)
		}
		f.AloneSaves = f.Saves
		if f.Saves -= sharedWith(&f.Finding, above); f.Saves > f.AloneSaves-f.AloneSaves/20 {
			f.Saves, after[f.index] = f.AloneSaves, nil
		} else if f.Saves < least {
			f.Saves = 0
		}
		if f.own = f.Saves; f.Kind == Idle && after[f.index] == nil && ofWaits >= f.Saves/20 {
			f.Shared = min(f.Saves, ofWaits)
		} else if f.ofWaits >= least && slices.ContainsFunc(all[:i], func(other ranked) bool { return other.Kind == Wait && other.Saves > 0 }) {
			f.Shared = f.ofWaits
		}
	}
	sortRanked()

	for i := 0; i < len(all); i++ {
		all = append(all[:i+1], slices.DeleteFunc(all[i+1:], func(other ranked) bool { return all[i].absorb(&other.Finding) })...)
		all[i].own = all[i].Saves
	}
	sortRanked()

	ordered := make([]Finding, len(all))
	for i, f := range all {
		for rank, other := range all {
			if slices.Contains(after[f.index], other.index) {
				f.After = append(f.After, rank+1)
			}
		}
		ordered[i] = f.Finding
	}
	return ordered
}

// absorb takes in a finding that the same edit removes, and reports whether it is one.
func (f *Finding) absorb(other *Finding) bool {
	if !f.sharesEdit(*other) {
		return false
	}
	added := other.Saves
	if f.Kind != Idle && other.Kind != Idle && f.Kind != other.Kind {
		// A copy and the wait for it hold the host up only once, and the host gains no more than that.
		added = min(added, max(0, max(f.Time, other.Time)-f.Saves))
	}
	f.Saves, f.UpTo, f.edits = f.Saves+added, f.UpTo || other.UpTo, append(f.edits, other.edits...)
	f.AloneSaves = max(f.AloneSaves+added, other.AloneSaves)
	if f.Kind == Wait && other.Kind == Wait {
		f.Time, f.Count, f.Places = f.Time+other.Time, f.Count+other.Count, append(f.Places, other.Places...)
		f.Title = fmt.Sprintf("%d lines wait for the GPU; one edit cures them", len(f.Places))
		for _, fix := range other.Fixes {
			if !slices.Contains(f.Fixes, fix) {
				f.Fixes = append(f.Fixes, fix)
			}
		}
	}
	return true
}

func (f Finding) sharesEdit(other Finding) bool {
	return slices.ContainsFunc(other.edits, func(edit string) bool { return slices.Contains(f.edits, edit) })
}

// noteEdit takes the advice's edit, and that of changing the copies at some places.
func (f *Finding) noteEdit(of advice, copies ...Place) {
	if edit, isLocal := strings.CutSuffix(of.edit, " here"); isLocal && len(f.Places) > 0 {
		f.edits = append(f.edits, edit+" at "+f.Places[0].Site.String())
	} else if edit != "" {
		f.edits = append(f.edits, edit)
	}
	for _, place := range copies {
		f.edits = append(f.edits, "copy at "+place.Site.String())
	}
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
