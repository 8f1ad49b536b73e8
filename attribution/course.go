package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/lead"
)

// This file writes a process's work and waits into a graph of leads, from which
// gain and forecasts are worked out. docs/gain.md describes the model.

// course is how one process's threads and work held each other up.
type course struct {
	graph   lead.Graph
	engines []engineUse
	calling span // from its first call's start to its last call's end

	latest, latestMajor *thread // to submit work or sync
	busiest             int64   // the most GPU time that one thread has launched
	pauses              []pause
	settled             int // how many came before those
	forecast            *lead.Forecast
	kept                *keptCourse
}

// replayCourses replays the stretches whose waits and samples, up to a time, are all known.
func (e *Engine) replayCourses(known int64) {
	if known > e.pacedUntil {
		for _, t := range e.threads {
			e.paceSamples(t, e.pacedUntil, known)
		}
		e.pacedUntil = known
	}
	for _, p := range e.processes {
		e.replayCourse(p, known)
	}
}

func (e *Engine) replayCourse(p *process, known int64) {
	c := &p.course
	for {
		last, due := c.graph.Due(known)
		if !due {
			return
		}
		c.settlePauses(last)
		switch {
		case e.whatIf != nil:
			digest := c.graph.Digest(nil)
			e.whatIf.add(c, digest)
			e.kept.add(c, digest)
		case e.kept.AreWhole():
			e.kept.add(c, c.graph.Digest(&e.gains))
		default:
			c.graph.Replay(&e.gains)
		}
	}
}

// finishCourse replays what is left of a process that makes no more calls.
func (e *Engine) finishCourse(p *process) {
	p.course.graph.Cut(p.course.calling.end)
	e.replayCourse(p, forever)
	e.whatIf.finish(&p.course)
}

// together returns the groups of sync points, once every course is finished.
func (e *Engine) together() (groups [][]event.StackID) {
	for _, sites := range e.gains.Groups() {
		group := make([]event.StackID, len(sites))
		for i, site := range sites {
			group[i] = event.StackID(site)
		}
		groups = append(groups, group)
	}
	return groups
}
