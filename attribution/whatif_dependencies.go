package attribution

import (
	"cmp"
	"slices"

	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// Dependencies is how a run's threads and work held each other up, in few enough bytes to
// try removals of waits without reading the events again.
type Dependencies struct {
	room      int // negative once they did not fit
	processes []*keptGraph
	engines   int

	clock       int // as in collective.Member
	attendances []*attendances
	attendees   map[attendeeKey]*attendances
	job         *depgraph.Job // made when it is first needed
	unfollowed  int64
}

type keptGraph struct {
	start   int64
	digests []*depgraph.Digest
}

// NewDependencies holds up to so many bytes. Times that are not of one clock were aligned only roughly, and may drift apart.
func NewDependencies(mostBytes int, hasOneClock bool) *Dependencies {
	k := &Dependencies{room: mostBytes, attendees: map[attendeeKey]*attendances{}}
	if hasOneClock {
		k.clock = 1
	}
	return k
}

// Keep adds the run's dependencies to k by the time of Finish, and must be called before Add. The engines of a job's
// files may do so one after another, if their stacks have the same identifiers.
func (e *Engine) Keep(k *Dependencies) {
	e.gain.kept = k
	k.engines++
}

func (k *Dependencies) add(c *processGain, digest *depgraph.Digest) {
	if !k.AreWhole() {
		return
	}
	k.graphOf(c).digests = append(k.graphOf(c).digests, digest)
	if k.room -= digest.Size(); k.room < 0 {
		for _, kept := range k.processes {
			kept.digests = nil
		}
	}
}

func (k *Dependencies) graphOf(c *processGain) *keptGraph {
	if c.kept == nil {
		c.kept = &keptGraph{start: c.calling.start}
		k.processes = append(k.processes, c.kept)
	}
	return c.kept
}

// AreWhole is false for nil, and if they took more than the bytes allowed.
func (k *Dependencies) AreWhole() bool { return k != nil && k.room >= 0 }

// Saved is WhatIf.Finish, for other removals. The dependencies must be whole.
func (k *Dependencies) Saved(removals []map[event.StackID]bool) []int64 {
	if k.SpanRanks() {
		return k.savedByJob(removals)
	}
	var all outcomes
	for _, kept := range k.processes {
		forecast := newForecast(removals)
		for _, digest := range kept.digests {
			forecast.Add(digest)
		}
		all.add(kept.start, forecast)
	}
	return all.saved(len(removals))
}

func newForecast(removals []map[event.StackID]bool) *depgraph.Forecast {
	return depgraph.NewForecast(siteSets(removals))
}

func siteSets(removals []map[event.StackID]bool) (sets []func(depgraph.Site) bool) {
	for _, stacks := range removals {
		sets = append(sets, func(site depgraph.Site) bool { return stacks[event.StackID(site)] })
	}
	return sets
}

// outcome is when a process made its calls, and when they would end under each removal.
type outcome struct {
	span
	predicted []int64
}

type outcomes []outcome

func (all *outcomes) add(start int64, forecast *depgraph.Forecast) {
	if recorded, predicted := forecast.End(); recorded != 0 {
		*all = append(*all, outcome{span{start, recorded}, predicted})
	}
}

// saved lets a process that starts after others have ended gain what they did.
func (all outcomes) saved(removals int) []int64 {
	slices.SortFunc(all, func(a, b outcome) int { return cmp.Compare(a.start, b.start) })
	saved := make([]int64, removals)
	for i := range saved {
		var recorded, predicted, inherited int64
		for _, o := range all {
			if o.start >= recorded {
				inherited = recorded - predicted
			}
			recorded, predicted = max(recorded, o.end), max(predicted, o.predicted[i]-inherited)
		}
		saved[i] = recorded - predicted
	}
	return saved
}
