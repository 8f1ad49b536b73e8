package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/lead"
)

// This file uses samples to tell what held a thread up between two calls.

// pause is the time from one call of a thread to its next.
type pause struct {
	thread       *thread
	moment, from lead.ID
	peer         lead.ID    // the lead of a thread that moved in the meantime
	drained      lead.Cause // the end of its last work, if the pause had to follow that
	bond         bond
	span               // from the start of the call before, whose samples count too
	idle, free   int64 // the time between the calls, and that outside waits
	sampled      sampled
}

// sampled is what the samples in a pause say.
type sampled struct {
	onPeer, unanswered, asleep int64 // the last two with no likely cause
	serving                    int64 // blocked until a request came
	saved, peerSaved           int64 // by faster host code: its own, and that of its helpers
	running, blocked           bool
	helpersWorkAhead           bool
}

// helpers is what is known of the threads outside CUDA that a thread waits for.
type helpers struct {
	awaitedUntil int64
	// How long they were watched while it did not wait for them, and how long they ran then.
	watched, ran int64
	areProcesses bool
}

// workAhead allows for helpers that get only a part of a processor. Worker processes
// mostly prefetch, so they are taken to until they have been watched for long enough.
func (h *helpers) workAhead() bool {
	return h.ran > h.watched/4 || h.areProcesses && h.watched < shortestWatch
}

// causes returns those of the pause's end, if its host work takes less time by saved.
func (p *pause) causes(saved int64, followsPeer bool) (own, other lead.Cause) {
	own = lead.Cause{From: p.from, Slack: saved}
	if !followsPeer {
		return own, own
	}
	return lead.Cause{From: p.from, Slack: max(saved, p.idle)}, lead.Cause{From: p.peer, Slack: saved}
}

// paceSamples puts a thread's samples from a stretch of time into its pauses.
func (e *Engine) paceSamples(t *thread, from, to int64) {
	c, p, passed := &t.process.course, &t.pace, 0
	// pauseAt returns the thread's first pause that ends after a time, if it has one.
	pauseAt := func(time int64) *pause {
		for ; passed < len(p.pauses); passed++ {
			if i := p.pauses[passed] - c.settled; i >= 0 && c.pauses[i].end > time {
				return &c.pauses[i]
			}
		}
		return nil
	}
	for i := before(t.samples, from); i < len(t.samples) && t.samples[i].time < to; i++ {
		sample, sum := &t.samples[i].item, &sampled{}
		if in := pauseAt(sample.Time); in != nil && in.start <= sample.Time {
			sum = &in.sampled
		} else if in == nil && p.call.start <= sample.Time {
			sum = &p.sampled
		}
		// One in a pause that was not kept still tells of the thread's helpers.
		e.addSample(sum, t, sample)
	}
	pauseAt(to)
	p.pauses = dropFirst(p.pauses, passed)
}

func (e *Engine) addSample(sum *sampled, t *thread, sample *event.Sample) {
	sum.running, sum.blocked = sum.running || sample.State != event.Blocked, sum.blocked || sample.State == event.Blocked
	if sample.OnRequest {
		sum.serving = addCapped(sum.serving, sample.Weight)
		return
	}
	saved := e.whatIf.hostSaving(sample.Stack, sample.Weight)
	if !sample.OnPeer || sample.OnGIL || t.firstCall > sample.Time {
		if sum.saved += saved; sample.State == event.Blocked && !sample.OnPeer {
			sum.asleep = addCapped(sum.asleep, sample.Weight)
		}
		return
	}
	causes := e.likelyCauses(t, sample)
	if len(causes) == 0 {
		sum.unanswered = addCapped(sum.unanswered, sample.Weight)
	}
	if saved == 0 {
		for _, cause := range causes {
			saved += e.whatIf.hostSaving(cause.item.stack, sample.Weight) / int64(len(causes))
		}
	}
	h := &t.pace.helpers
	h.watch(t, causes, sample)
	sum.onPeer, sum.peerSaved, sum.helpersWorkAhead = addCapped(sum.onPeer, sample.Weight), sum.peerSaved+saved, h.workAhead()
}

// watch looks at whether the helpers ran just before the thread began to wait for them.
func (h *helpers) watch(t *thread, causes []entry[runningSample], blocked *event.Sample) {
	to := blocked.Time - max(samplingPeriod, blocked.Weight)
	from := max(h.awaitedUntil, to-shortestWatch, blocked.Time-starvedReach)
	if h.awaitedUntil == 0 {
		from = to // they may not have been started yet
	}
	h.awaitedUntil = blocked.Time + samplingPeriod
	for _, cause := range causes {
		helper := cause.item.thread
		if helper.firstCall <= blocked.Time {
			continue
		}
		if h.areProcesses = h.areProcesses || helper.process != t.process; from >= to {
			continue
		}
		// Older sightings fade.
		h.watched, h.ran = h.watched-h.watched/16+to-from, h.ran-h.ran/16
		for _, next := range helper.samples[before(helper.samples, from):before(helper.samples, to)] {
			if next.item.State != event.Blocked {
				h.ran += min(next.item.Weight, starvedReach)
			}
		}
	}
}

// settlePauses gives the pauses up to a moment their causes, now that their samples are known.
func (c *course) settlePauses(last lead.ID) {
	n := 0
	for ; n < len(c.pauses) && c.pauses[n].moment <= last; n++ {
		own, other := c.pauses[n].settle()
		c.graph.Set(c.pauses[n].moment, own, other)
	}
	c.pauses, c.settled = dropFirst(c.pauses, n), c.settled+n
}

func (p *pause) settle() (own, other lead.Cause) {
	t, s := &p.thread.pace, &p.sampled
	follows := p.bond == takesTurns || p.bond == unlessBusy && (s.blocked || !s.running) || p.bond != noBond && s.onPeer > 0
	isFed, period := !follows && s.helpersWorkAhead, p.end-t.fedAt
	isStarved := isFed && t.fed != 0 && s.onPeer > period/starvedShare
	if t.owed += s.saved; !follows && !isStarved {
		t.owed += s.peerSaved
	}
	// A sample stands for more than a short pause, so the next ones take the rest.
	saved := min(t.owed, p.free)
	t.owed -= saved

	own, other = p.causes(saved, follows)
	// A server finishes one request before it waits for the next, which comes no sooner.
	if !follows && (s.serving > 0 || mostlyFills(s.unanswered, p.idle, shortestRequestWait) || mostlyFills(s.asleep, p.idle, shortestSleepPause)) {
		other = lead.Cause{From: p.drained.From, Slack: p.drained.Slack + saved}
	}
	// Helpers that never rest give each result a fixed time after the last, however early it is asked for.
	if isStarved {
		own.Slack = min(saved+s.onPeer, p.free)
		other = lead.Cause{From: t.fed, Slack: int64(float64(period) * float64(s.peerSaved) / float64(s.onPeer))}
	}
	if isFed || t.fed == 0 && s.onPeer > 0 {
		t.fed, t.fedAt = p.moment, p.end
	}
	return own, other
}
