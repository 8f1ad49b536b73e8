package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// gainModel works out how much run time a change would save. It writes each process's
// work and waits into a dependency graph, and replays that with the change made.
//
// Take a loop that launches a kernel of 8 ms, syncs, and works for 5 ms on the host:
//
//	moment          at      causes, and how much earlier than needed each came
//	kernel 1 ends    8 ms   its launch (0)
//	sync returns     8 ms   kernel 1 (0), the thread's call (8 ms)
//	kernel 2 ends   21 ms   the sync's return, by way of the launch (0), kernel 1 (5 ms)
//
// Without the sync, the thread goes on 8 ms earlier. Kernel 2 ends only 5 ms earlier, since
// it then runs into kernel 1. So the sync waits for 8 ms a step, and its gain is 5 ms.
// docs/reference/gain.md has the rules.
type gainModel struct {
	registry *registry
	books    *books
	samples  *hostSamples
	phases   *phases
	kinds    *workKinds

	isSkipped     bool
	gains         depgraph.Gains
	whatIf        *WhatIf // takes the place of gains
	kept          *Dependencies
	united        int   // the most processes that were in the graph of another
	sampledBefore int64 // samples before it are in their host intervals
}

// processGain is how the threads and work of one process, or of some that share events, held each other up.
type processGain struct {
	graph   depgraph.Graph
	engines []engineUse
	cost    recorderCost
	calling span // from its first call's start to its last call's end

	latest, latestMajor *thread // to submit work or sync
	busiest             int64   // the most GPU time that one thread has launched
	intervals           []hostInterval
	settled             int // how many came before those
	held                []heldWork
	lastWriter          event.StackID // of a value that a stream waited for
	sharers             int           // the other processes that have not ended
	isFinished          bool
	forecast            *depgraph.Forecast
	kept                *keptGraph
}

// replayAll replays the segments whose waits and samples, up to a time, are all known.
func (g *gainModel) replayAll(known int64) {
	if known > g.sampledBefore {
		for _, t := range g.registry.threads {
			g.addSamples(t, g.sampledBefore, known)
		}
		g.sampledBefore = known
	}
	for _, p := range g.registry.processes {
		g.replay(p, known)
	}
}

func (g *gainModel) replay(p *process, known int64) {
	c := p.gain
	g.settleDelays(c, known)
	for {
		last, due := c.graph.Due(known)
		if !due {
			return
		}
		c.settleIntervals(last)
		switch {
		case g.whatIf != nil:
			digest := c.graph.Digest(nil)
			g.whatIf.add(c, digest)
			g.kept.add(c, digest)
		case g.kept.AreWhole():
			g.kept.add(c, c.graph.Digest(&g.gains))
		default:
			c.graph.Replay(&g.gains)
		}
	}
}

// finish replays what is left of a process that makes no more calls.
func (g *gainModel) finish(p *process) {
	if p.gain.sharers > 0 {
		p.gain.sharers--
		return
	}
	p.gain.isFinished = true
	p.gain.graph.Cut(p.gain.calling.end)
	g.replay(p, forever)
	g.whatIf.finish(p.gain)
}

// together returns the groups of sync points, once every process is finished.
func (g *gainModel) together() (groups [][]event.StackID) {
	for _, sites := range g.gains.Groups() {
		group := make([]event.StackID, len(sites))
		for i, site := range sites {
			group[i] = event.StackID(site)
		}
		groups = append(groups, group)
	}
	return groups
}
