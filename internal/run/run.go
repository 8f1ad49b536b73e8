// Package run is the typed result of a run: its totals, and its blame in rows whose
// names stand in one catalog. A run comes from attribution, from a profile or from a
// merge, and is the same whichever way it came. All that reports on a run reads this.
package run

import (
	"slices"
	"strconv"
	"strings"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

// Run is not changed once it has been handed on.
type Run struct {
	Totals
	// No two entries of a table are alike, and every name is printable. A row's
	// Device is an entry of Totals.Devices.
	Catalog event.Catalog
	Rows    []Row // those of one stack mostly come together; no two share a key
	// GPU times are missing, so the values that need them are not known, rather than zero.
	LacksGPUValues bool
}

// Key is the stack and the labels of a row. Its Waiter is 0, since Site takes its place.
type Key struct {
	attribution.Key
	// Site ties the causes of a large wait to its other rows. Together is the same for
	// sync points that mask each other, whose sites count up as they are reached.
	Site, Together int32
}

// Row is one line of blame.
type Row struct {
	Key
	attribution.Values
}

// Repeats reports whether some part of the run does. A verdict is about that part.
func (t *Totals) Repeats() bool {
	return slices.ContainsFunc(t.Devices, func(d DeviceTime) bool { return d.RepeatingBusy > 0 })
}

// Group returns the labels of a row's threads.
func (r *Run) Group(id event.GroupID) event.Group { return event.Entry(r.Catalog.Groups, id) }

// Work names the GPU work that a leaf stands for, or is "" for any other leaf.
func (r *Run) Work(leaf event.Leaf) string {
	return leaf.WorkName(event.Entry(r.Catalog.Kernels, leaf.Kernel).Name)
}

// Ranks returns the rank labels of the rows that launch work.
func (r *Run) Ranks() (ranks []string) {
	launches := make([]bool, len(r.Catalog.Groups)+1)
	for i := range r.Rows {
		launches[r.Rows[i].Group] = launches[r.Rows[i].Group] || r.Rows[i].Launches > 0
	}
	for i, group := range r.Catalog.Groups {
		if launches[i+1] && group.Rank != "" {
			ranks = append(ranks, group.Rank)
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// RankNumber returns 3 for the labels "r3" and "r3@2", which is a repeat of it in a merge.
func RankNumber(label string) (number int, ok bool) {
	label, _, _ = strings.Cut(label, "@")
	number, err := strconv.Atoi(strings.TrimPrefix(label, "r"))
	return number, err == nil
}

// Lanes is how many processes fed GPUs side by side. Each has its own waits and gains,
// so the run's time changes by their sum over this.
func (r *Run) Lanes() int { return max(r.SideBySide-r.United, r.PooledRanks, len(r.Ranks()), 1) }
