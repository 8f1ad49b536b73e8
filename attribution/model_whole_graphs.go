package attribution

import (
	"slices"

	"gpublame/attribution/event"
)

// This file gives its nodes to a launch of a graph that was timed as a whole.

// nodesOf returns the records that stand for a graph launch. They may take the place of those given.
func (p *process) nodesOf(call *event.Call, records []event.Work) []event.Work {
	isWhole := len(records) == 1 && records[0].Kind == event.WholeGraph
	if call.Flags&event.ShowsNodes != 0 && len(records) > 0 && !slices.ContainsFunc(records, func(r event.Work) bool { return !r.IsTimed() }) {
		if p.graphNodes == nil {
			p.graphNodes = map[uint64][]event.Work{}
		}
		p.graphNodes[call.Handle] = append(p.graphNodes[call.Handle][:0], records...)
	}
	nodes := p.graphNodes[call.Handle]
	if !isWhole && call.Flags&event.LosesNodes == 0 || len(nodes) == 0 {
		return records
	}
	shown, ran := spanOf(nodes), spanOf(records)
	if ran.end == 0 && isWhole {
		return records
	}
	// Of the times of a launch that loses its nodes, only the earliest is its own.
	if !isWhole {
		if ran.start = max(ran.start, call.Start); ran.end == 0 {
			ran.start = call.End
		}
		ran.end = ran.start + shown.end - shown.start
	}
	scale, launch := float64(ran.end-ran.start)/float64(max(shown.end-shown.start, 1)), nodes[0].Correlation
	if len(records) > 0 {
		launch = records[0].Correlation
	}
	p.stretched = p.stretched[:0]
	for _, node := range nodes {
		node.Start, node.End = ran.start+int64(float64(node.Start-shown.start)*scale), ran.start+int64(float64(node.End-shown.start)*scale)
		node.Correlation = launch
		p.stretched = append(p.stretched, node)
	}
	return p.stretched
}

// spanOf is zero if no record has times.
func spanOf(records []event.Work) (all span) {
	for i := range records {
		if record := &records[i]; record.IsTimed() && all.end == 0 {
			all = span{record.Start, record.End}
		} else if record.IsTimed() {
			all = span{min(all.start, record.Start), max(all.end, record.End)}
		}
	}
	return all
}
