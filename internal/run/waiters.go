package run

import (
	"cmp"
	"maps"
	"slices"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

// Only the largest sites and groups get a number, so that the values of their labels stay few.
const mostSites, mostGroups = 48, 48

// waiter is the Site and Together of a stack that waits.
type waiter struct{ site, together int32 }

// waiterOf returns the stack whose wait a row describes, or 0.
func waiterOf(key attribution.Key) event.StackID {
	if key.Reason == event.NoReason {
		return 0
	}
	return cmp.Or(key.Waiter, key.Stack)
}

func numberWaiters(blame *attribution.Blame) map[event.StackID]waiter {
	size, gain := map[event.StackID]int64{}, map[event.StackID]int64{}
	for i := range blame.Rows {
		if row := &blame.Rows[i]; row.Stack != 0 && (row.Wait != 0 || row.Gain != 0) {
			size[row.Stack] += row.Wait + row.Gain
			gain[row.Stack] += row.Gain
		}
	}
	gainOf := func(group []event.StackID) (sum int64) {
		for _, member := range group {
			sum += gain[member]
		}
		return sum
	}
	groups := slices.Clone(blame.Together)
	slices.SortStableFunc(groups, func(a, b []event.StackID) int { return cmp.Compare(gainOf(b), gainOf(a)) })

	waiters := map[event.StackID]waiter{}
	reached := map[event.StackID]int{} // from 1, through all the groups
	for i, group := range groups[:min(len(groups), mostGroups)] {
		sum := gainOf(group)
		for _, member := range group {
			waiters[member] = waiter{together: int32(i + 1)}
			reached[member] = len(reached) + 1
			size[member] += sum / int64(len(group))
		}
	}

	stacks := slices.SortedFunc(maps.Keys(size), func(a, b event.StackID) int {
		return cmp.Or(cmp.Compare(size[b], size[a]), cmp.Compare(a, b))
	})
	stacks = stacks[:min(len(stacks), mostSites)]
	slices.SortStableFunc(stacks, func(a, b event.StackID) int { return cmp.Compare(reached[a], reached[b]) })
	for i, stack := range stacks {
		waiters[stack] = waiter{site: int32(i + 1), together: waiters[stack].together}
	}
	return waiters
}
