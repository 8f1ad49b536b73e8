package collective

import (
	"cmp"
	"slices"
)

// This file matches collectives whose ends do not meet, as on ranks that take turns on one GPU. The ranks
// of a communicator run them in one order, and none leaves one before the last has come.

// lead is how long before the end of a kernel of some length its partners can end.
func lead(length int64) int64 { return min(length+together, timeSlices+length/looseShare) }

// inOrder takes all members that run a pool's kernel for one communicator. It returns
// nil unless that leaves fewer entries alone than their ends do.
func (j *Job) inOrder(p pool, byEnds [][]part) (all [][]part) {
	mostAlone := 0
	for _, met := range p {
		mostAlone += len(met.parts)
	}
	for _, parts := range byEnds {
		mostAlone -= len(parts)
	}
	if mostAlone == 0 {
		return nil
	}
	queues := p.byMember(len(j.Members))
	// Each turn looks at all members, so the turns are kept to about as many as one communicator would take.
	turns := 2 * len(slices.MaxFunc(queues, func(a, b queue) int { return cmp.Compare(len(a.parts), len(b.parts)) }).parts)
	for ; len(queues) > 0 && mostAlone > 0 && turns > 0; turns-- {
		firstLeft := slices.MinFunc(queues, func(a, b queue) int { return cmp.Compare(a.parts[0].end, b.parts[0].end) }).parts[0].end
		hasCome := func(q queue) bool { return q.parts[0].end-lead(j.Entry(q.parts[0].Ref).Length()) <= firstLeft }
		// A member whose log begins later is not waited for.
		isMet := !slices.ContainsFunc(queues, func(q queue) bool { return q.hasBegun && !hasCome(q) })
		var parts []part
		for i, q := range queues {
			if isMet && hasCome(q) || q.parts[0].end == firstLeft {
				parts, queues[i] = append(parts, q.parts[0]), queue{q.parts[1:], true}
			}
		}
		if isMet && len(parts) > 1 {
			all = append(all, parts)
		} else {
			mostAlone -= len(parts)
		}
		queues = slices.DeleteFunc(queues, queue.isEmpty)
	}
	if mostAlone <= 0 || len(queues) > 0 {
		return nil
	}
	return all
}

// queue is the entries of a member that are still to be matched, in the order of their starts.
type queue struct {
	parts    []part
	hasBegun bool
}

func (q queue) isEmpty() bool { return len(q.parts) == 0 }

func (p pool) byMember(members int) []queue {
	queues := make([]queue, members)
	for _, met := range p {
		for _, next := range met.parts {
			queues[next.Member].parts = append(queues[next.Member].parts, next)
		}
	}
	for _, q := range queues {
		slices.SortFunc(q.parts, func(a, b part) int { return cmp.Compare(a.Entry, b.Entry) })
	}
	return slices.DeleteFunc(queues, queue.isEmpty)
}

// overlapping counts the entries, the latest first, that ran beside a meeting of their own. It is 0 unless nearly all did.
func overlapping(probes []joiner, offset int64) int {
	isTaken, count := map[*meeting]bool{}, 0
	for _, e := range slices.Backward(probes) {
		if first := e.pool[0]; e.End+offset < first.end-first.length {
			continue
		}
		count++
		later := e.pool[e.pool.before(e.End-lead(e.Length())+offset):]
		if i := slices.IndexFunc(later[:min(len(later), mostNeighbours)], func(met *meeting) bool {
			return !isTaken[met] && met.end-lead(met.length) <= e.End+offset
		}); i >= 0 {
			isTaken[later[i]] = true
		}
	}
	if count <= leastRuns || len(isTaken) < count-count/20 {
		return 0
	}
	return len(isTaken)
}
