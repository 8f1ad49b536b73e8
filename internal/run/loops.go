package run

import (
	"slices"

	"gpublame/attribution/loops"
)

const mostLoops = 32

// addLoops adds the steps of each loop to those of the same code.
func (t *Totals) addLoops(more []loops.Loop) {
	for i := range more {
		if at := slices.IndexFunc(t.Loops, func(l loops.Loop) bool { return l.IsSameCode(&more[i]) }); at >= 0 {
			t.Loops[at].Add(&more[i])
		} else {
			t.Loops = append(t.Loops, more[i])
		}
	}
	loops.Sort(t.Loops)
	t.Loops = t.Loops[:min(len(t.Loops), mostLoops)]
}

// averageLoops turns the sums of some runs into their mean. A loop that only some ranks
// have, as in a pipeline, keeps its own steps.
func (t *Totals) averageLoops() {
	for i := range t.Loops {
		t.Loops[i].Average()
	}
	loops.Sort(t.Loops)
}
