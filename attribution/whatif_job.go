package attribution

import (
	"cmp"
	"fmt"
	"slices"

	"gpublame/attribution/collective"
	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// This file ties the dependency graphs of a job's ranks together at their collectives, so that
// time which one rank saves counts only as far as the others let it.

const bytesOfAttendance = 200 // with what matching takes

// attendances is every collective of one process on one device.
type attendances struct {
	graph *keptGraph
	gpu   string
	log   collective.Log
	sites map[*row]uint16
	all   []attendance
}

type attendance struct {
	collective.Entry
	meeting int // in the graph. The collectives of one graph launch share it.
}

type attendeeKey struct {
	process event.ProcessID
	device  event.DeviceID
}

// addCollectives offers the end of a call's work, which is the graph's latest moment, to other graphs.
func (g *gainModel) addCollectives(c *processGain, pieces []entry[*work]) {
	k, meeting := g.kept, -1
	if !k.AreWhole() {
		return
	}
	for _, piece := range pieces {
		w := piece.item
		if !g.kinds.isCollective(w.origin) {
			continue
		}
		if meeting < 0 {
			meeting = c.graph.Meet()
		}
		key := attendeeKey{w.process, w.origin.Device}
		a := k.attendees[key]
		if a == nil || a.graph != k.graphOf(c) {
			// Only a UUID tells that the ranks of several files share a GPU.
			gpu := cmp.Or(event.Entry(g.kinds.catalog.Devices, key.device).UUID, fmt.Sprint(k.engines, key.device))
			a = &attendances{graph: k.graphOf(c), gpu: gpu, sites: map[*row]uint16{}}
			a.log.Rank = event.Entry(g.kinds.catalog.Groups, w.origin.Group).Rank
			k.attendees[key], k.attendances = a, append(k.attendances, a)
		}
		site, isKnown := a.sites[w.origin]
		if !isKnown && len(a.sites) < 1<<16 {
			site, a.sites[w.origin] = uint16(len(a.sites)), uint16(len(a.sites))
			a.log.Activities = append(a.log.Activities, collective.Activity{Kernel: g.kinds.Name(w.origin.Leaf), Kind: collective.Collective})
		}
		a.all, k.room = append(a.all, attendance{collective.Entry{Start: w.joined(), End: w.end, Activity: site}, meeting}), k.room-bytesOfAttendance
	}
}

// SpanRanks says whether collectives were seen on several devices or in several processes.
func (k *Dependencies) SpanRanks() bool { return k != nil && len(k.attendances) > 1 }

// Unfollowed is that of collective.Job, once something has been predicted. Those collectives keep their lengths.
func (k *Dependencies) Unfollowed() int64 { return k.unfollowed }

// tie matches the collectives, once all are known.
func (k *Dependencies) tie() *depgraph.Job {
	var members []collective.Member
	// That puts r9 before r10.
	slices.SortStableFunc(k.attendances, func(a, b *attendances) int {
		return cmp.Or(cmp.Compare(len(a.log.Rank), len(b.log.Rank)), cmp.Compare(a.log.Rank, b.log.Rank))
	})
	for _, a := range k.attendances {
		slices.SortStableFunc(a.all, func(a, b attendance) int { return cmp.Compare(a.Start, b.Start) })
		for _, next := range a.all {
			a.log.Known.Add(next.Entry, nil)
		}
		members = append(members, collective.Member{Log: &a.log, Clock: k.clock, IsAligned: true, GPU: a.gpu})
	}
	job := collective.Match(members)
	k.unfollowed = job.Unfollowed()

	graphs, indexes := make([][]*depgraph.Digest, len(k.processes)), map[*keptGraph]int{}
	for i, kept := range k.processes {
		graphs[i], indexes[kept] = kept.digests, i
	}
	type call struct {
		waited int64
		isTied bool
	}
	calls := make([][]call, len(graphs))
	for i, digests := range graphs {
		calls[i] = make([]call, depgraph.Meetings(digests))
	}
	var untied call // stands for those of a graph that was given up
	attendeeOf := func(r collective.Ref) (depgraph.Attendee, *call) {
		a := k.attendances[r.Member]
		at := depgraph.Attendee{Graph: indexes[a.graph], Meeting: a.all[r.Entry].meeting}
		if at.Meeting >= len(calls[at.Graph]) {
			untied.isTied = true
			return at, &untied
		}
		return at, &calls[at.Graph][at.Meeting]
	}
	for _, refs := range job.Meetings {
		for _, r := range refs {
			_, c := attendeeOf(r)
			c.waited += job.Entry(r).Length() - job.Entry(refs[0]).Length()
		}
	}
	var collectives [][]depgraph.Attendee
	for _, refs := range job.Meetings {
		var attendees []depgraph.Attendee
		least := int64(forever)
		for _, r := range refs {
			if at, c := attendeeOf(r); !c.isTied {
				at.Waited, c.isTied, least = c.waited, true, min(least, c.waited)
				attendees = append(attendees, at)
			}
		}
		for i := range attendees {
			attendees[i].Waited -= least
		}
		if len(attendees) > 1 {
			collectives = append(collectives, attendees)
		}
	}
	return depgraph.NewJob(graphs, collectives)
}

func (k *Dependencies) savedByJob(removals []map[event.StackID]bool) []int64 {
	if k.job == nil {
		k.job = k.tie()
		for _, kept := range k.processes {
			kept.digests = nil
		}
	}
	var all outcomes
	recorded, predicted := k.job.Ends(siteSets(removals))
	for i, kept := range k.processes {
		if recorded[i] != 0 {
			all = append(all, outcome{span{kept.start, recorded[i]}, predicted[i]})
		}
	}
	return all.saved(len(removals))
}
