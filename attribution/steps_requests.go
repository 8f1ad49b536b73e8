package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
)

// This file recognises a thread that waits for a request on something other than a socket that
// it serves, such as a queue. That looks just like one that waits for its next batch, so it takes
// evidence, which is summed up for each stack at which threads block.

// requests is the evidence from a whole run.
type requests struct {
	hasListener bool
	wakes       int64   // of threads that wait for requests
	lastBusy    *thread // to be sampled at work
	busyAt      int64
}

// requestWatch is the evidence from one thread.
type requestWatch struct {
	wasListening  bool  // in its latest sample
	takesFromPeer bool  // it has been seen to get requests from a socket or a queue, so it does not poll for them
	blockedSince  int64 // 0 if it has made a call or run since it was seen blocked
	isLong        bool
	wakes         int64 // the run's when it last blocked, and its own since
	credit        int64 // positive while wakes keep up with its waits
	pace          paceWatch
}

// blockedUse is the time that threads were blocked at one stack.
type blockedUse struct {
	isKnown    bool
	awaits     loops.Awaited
	blocked    int64
	served     int64 // on a source of requests, or as often as one woke another thread
	unanswered int64 // for long, while nothing ran
	longWaits  int
	pace       pacing
}

// awaitsRequests takes whether some thread was at work meanwhile.
func (b *blockedUse) awaitsRequests(isAnswered bool) bool {
	if b.pace.keepsPace() {
		return true
	}
	if b.longWaits >= fewestRequests && !isAnswered {
		return b.served+b.unanswered > b.blocked/2
	}
	return b.served > b.blocked/2
}

// addWakes takes whether the program trains: what a broker then brings is its data.
func (r *requests) addWakes(sample *event.Sample, trains bool) {
	if !sample.OnRequest && (sample.Wakes == 0 || trains) {
		return
	}
	r.wakes += int64(sample.Wakes)
	// One wake of a thread that is not sampled makes no server.
	if !r.hasListener && (sample.Weight > 0 || r.wakes > 1) {
		// Its first waits get the benefit of the doubt, until the later ones outweigh them.
		r.hasListener, r.wakes = true, r.wakes+requestsInSample
	}
}

// wasStartedFor returns how much of a gap passed before a server started a thread, which is
// taken to be for a request.
func (t *thread) wasStartedFor(gap span) int64 {
	if t.process.listensFrom > gap.end {
		return 0
	}
	return max(0, min(t.born, t.firstCall, gap.end)-gap.start)
}

// addSample takes a sample from outside any wait for the GPU, and reports whether it awaits a request.
func (r *requests) addSample(t *thread, sample *event.Sample, use *blockedUse, tracker *loops.Tracker, reach int64) bool {
	w, p, othersWakes := &t.requestWatch, t.process, r.wakes
	r.addWakes(sample, tracker.Trains())
	if w.wasListening && sample.State == event.Running {
		r.wakes += requestsInSample // older recordings count no wakes
	}
	// A thread that takes the requests itself is at work on one, wherever else it blocks.
	w.wasListening, w.wakes = sample.OnRequest, w.wakes+r.wakes-othersWakes
	if sample.State != event.Blocked {
		w.blockedSince, r.lastBusy, r.busyAt, p.lastBusy, p.busyAt = 0, t, sample.Time, t, sample.Time
		return false
	}
	if !use.isKnown {
		use.isKnown, use.awaits = true, tracker.AwaitedAt(sample.Stack)
	}
	if sample.Wakes > 0 && !sample.OnRequest && use.awaits == loops.Anything {
		use.awaits = loops.Message
	}
	if w.blockedSince == 0 {
		const most = 64
		w.credit = min(max(0, w.credit-1)+2*min(r.wakes-w.wakes, most), most)
		w.blockedSince, w.wakes, w.isLong = sample.Time, r.wakes, false
	}
	if !sample.OnPeer {
		r.lastBusy, r.busyAt = t, sample.Time // others may be waiting for its file or its sleep
	}
	weight, isAnswered := min(sample.Weight, second), r.lastBusy != t && r.busyAt >= sample.Time-reach
	use.blocked += weight
	if !sample.OnRequest && (use.awaits == loops.OwnInput || use.awaits == loops.Answer || sample.OnGIL) {
		return use.awaitsRequests(isAnswered)
	}
	if !sample.OnPeer { // a peer can set a steady pace just by being slow
		w.pace.blockedAt = &use.pace
	}
	// What a worker process is making is data.
	isFromWorker := isAnswered && r.lastBusy != nil && r.lastBusy.process != p && r.lastBusy.process.firstCall > sample.Time
	switch {
	case sample.ListenerAway && !sample.OnRequest: // it is the listener's work that is awaited
	case sample.OnRequest, use.awaits == loops.Message && !tracker.Trains() && !isFromWorker,
		w.credit > 0 && (sample.OnPeer || !w.takesFromPeer) && (p.lastBusy == t || p.busyAt < sample.Time-reach):
		use.served, w.takesFromPeer = use.served+weight, w.takesFromPeer || sample.OnPeer
	case sample.OnPeer && sample.Time-w.blockedSince >= shortestRequestGap/2 && !isAnswered:
		use.unanswered += weight
		if !w.isLong {
			use.longWaits, w.isLong = use.longWaits+1, true
		}
	}
	return sample.OnRequest || use.awaitsRequests(isAnswered)
}

// AwaitedRequestAt returns the latest time at which the run is known to have waited for a request, or 0.
func (e *Engine) AwaitedRequestAt() int64 {
	e.advance()
	// A server with a thread for each request has none to sample between them.
	if t := e.steps.lastCaller; t != nil && t.exit < t.process.end && t.process.listensFrom != forever {
		return e.inbox.watermark
	}
	return e.steps.awaitedAt
}
