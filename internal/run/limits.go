package run

import (
	"errors"
	"fmt"
	"slices"

	"gpublame/attribution"
	"gpublame/attribution/loops"
)

// The limits bound what a file can make its readers do.
const (
	mostDepth  = 1 << 20 // with inlined functions
	mostFrames = 1 << 30
	// MostTotal leaves room to add one more value to any sum.
	MostTotal = 1<<62 - 1
)

// CheckSize makes sure that the stacks of a run from a file can be walked in reasonable
// time, and its values added up.
func (r *Run) CheckSize() error {
	depths := make([]int, len(r.Catalog.Stacks)+1)
	for i, stack := range r.Catalog.Stacks {
		for _, id := range stack.Locations {
			depths[i+1] += len(r.Catalog.Locations[id-1].Lines)
		}
	}
	if slices.ContainsFunc(r.Loops, func(l loops.Loop) bool { return !l.IsValid() }) {
		return errors.New("corrupt profile: the times of its steps are out of range")
	}
	var frames int
	var total attribution.Values
	for i := range r.Rows {
		row := &r.Rows[i]
		depth := depths[row.Stack] + depths[row.Captured] + depths[row.Meanwhile]
		frames += depth
		switch total.Add(&row.Values); {
		case depth > mostDepth:
			return fmt.Errorf("the profile is above gpublame's limit of %d frames in a stack", mostDepth)
		case frames > mostFrames:
			return fmt.Errorf("the profile is above gpublame's limit of %d frames in all", mostFrames)
		case isOutOfRange(&row.Values) || isOutOfRange(&total):
			return errors.New("corrupt profile: its values are too large to add up")
		}
	}
	return nil
}

func isOutOfRange(v *attribution.Values) bool {
	all := []int64{v.Wait, v.WaitCause, v.GPUIdle, v.GPUTime, v.HostTime, v.Gain, v.Syncs, v.Gaps, v.Launches, v.Copied}
	return slices.Min(all) < 0 || slices.Max(all) > MostTotal
}
