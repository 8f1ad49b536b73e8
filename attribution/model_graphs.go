package attribution

import (
	"cmp"
	"slices"

	"gpublame/attribution/event"
)

// This file finds the work of a graph launch that CUPTI does not tie to it, and the part of
// a kernel's time in which it only waited for the one before.

// isInBody says whether a record is of a conditional node's body. Those have no correlation id.
func isInBody(record *event.Work) bool {
	return record.Correlation == 0 && record.Node != 0 && record.IsTimed()
}

// withBodies adds to a launch's records those of its conditional nodes: the ones that run
// between its other nodes, or follow its work without a break until its thread has synced.
func (t *thread) withBodies(call *event.Call, s *stream, records []event.Work) []event.Work {
	bodies := &t.process.bodies
	bodies.sort(compareWorkRecords)
	own, reached, synced := records, max(call.End, s.frontier.last.end), t.nextSyncOf(call)
	slices.SortFunc(own, func(a, b event.Work) int { return cmp.Compare(a.Start, b.Start) })
	first := before(bodies.entries, call.Start)
	next := first
	for ; next < len(bodies.entries); next++ {
		body := bodies.entries[next].item
		for ; len(own) > 0 && own[0].Start <= body.Start; own = own[1:] {
			reached = max(reached, own[0].End)
		}
		if body.Device != s.context.device || body.Start >= synced || len(own) == 0 && body.Start > reached+longestLatency {
			break
		}
		records, reached = append(records, body), max(reached, body.End)
	}
	bodies.entries = slices.Delete(bodies.entries, first, next)
	bodies.sorted = len(bodies.entries)
	return records
}

func compareWorkRecords(a, b event.Work) int { return compareRecords(&a, &b) }

// nextSyncOf returns when the thread next knew a launch's stream to be empty, if that is among its next calls.
func (t *thread) nextSyncOf(launch *event.Call) int64 {
	const lookAhead = 32
	for i := 1; i < min(t.calls.length, lookAhead); i++ {
		if call := t.calls.at(i); call.Op == event.OpContextSync || call.Op == event.OpStreamSync && call.Stream == launch.Stream {
			return call.End
		}
	}
	return forever
}

// startAfter leaves a kernel only its own part, if it is a dependent launch: one that started
// while the kernel before it in its stream still ran, and so waited for that.
func startAfter(record *event.Work, end int64) {
	if record.Kind == event.KernelWork && record.Start < end-nodeOverlap && record.End > end {
		record.Start = end
	}
}

// startInTurn does that for a call's pieces, which come in the order of their ends.
func (s *stream) startInTurn(pieces []entry[*event.Work], captured *capture) {
	if last := s.frontier.last; last.end > pieces[0].item.Start && last.work.stream == s && last.work.origin.Leaf.Work == event.KernelWork {
		startAfter(pieces[0].item, last.end)
	}
	const mostBranches = 16
	for i := 1; i < len(pieces) && captured != nil; i++ {
		record := pieces[i].item
		for j := i - 1; j >= max(0, i-mostBranches) && pieces[j].time > record.Start+nodeOverlap; j-- {
			if captured.inOneStream(pieces[j].item, record) {
				startAfter(record, pieces[j].time)
				break
			}
		}
	}
}

// blockingCopy returns the last node of a graph that its launch has to wait for.
func blockingCopy(call *event.Call, records []event.Work) (end int64) {
	for i := range records {
		record := &records[i]
		if record.Pageable && (record.Kind != event.CopyHtoD || record.Bytes > stagedUploadBytes) && record.End <= call.End+clockSlack {
			end = max(end, record.End)
		}
	}
	return end
}
