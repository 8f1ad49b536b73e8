package attribution

import (
	"sort"

	"gpublame/attribution/event"
)

// process is what is held for one process.
type process struct {
	id             event.ProcessID
	threads        int
	firstCall, end int64

	coverage []event.CoverageChange // from the one in force at the horizon
	resumes  []int64                // still to come
	resumed  int                    // how many have come

	unclaimed int                  // how many of the engine's are its own
	orphans   timeline[event.Work] // by start: work that no call claimed, not yet booked
	lost      lostLaunches
	bodies    timeline[event.Work] // by start: work of conditional nodes, not yet claimed
	lastGraph Key                  // of the latest launch of one

	contexts    map[uint64]*context
	streams     map[uint64]*stream
	events      map[uint64]*cudaEvent
	graphs      map[uint64]*capture // graphs and executables alike
	newHandles  event.NewHandles
	labels      labelSet
	streamCount int64

	// The latest answers, since one thread tends to repeat itself.
	lastContext *context
	lastStream  *stream

	holders        []*wait // slow calls that may hold the driver
	notesFullQueue bool    // its CUPTI is known to report a full queue
	listensFrom    int64   // when a thread was first seen to wait for a request
	inJobFrom      int64   // when its first collective started, or 0
	lastBusy       *thread // to be sampled at work
	busyAt         int64
	hasBegunStep   bool // by a call that the tracker of loops has not been given
	overlaps       overlapIndex
	gain           *processGain // shared with the processes that it shares events with
	hostRuns       hostRuns
	pooled         map[uint64]bool // memory from a pool
	freedToPool    bool            // since the last sync

	// Of the calls with no GPU timing:
	launched  []bool         // by KernelID
	submitter event.ThreadID // the latest
	handovers uint64         // how often that changed
}

func (p *process) addCoverage(change event.CoverageChange) {
	switch change.Coverage {
	case event.Resumed:
		p.resumes = append(p.resumes, change.Time)
	case event.Ended:
		p.end = change.Time
	default:
		p.coverage = append(p.coverage, change)
	}
}

// changesBy counts the changes of coverage at or before a time.
func (p *process) changesBy(time int64) int {
	if n := len(p.coverage); n == 0 || p.coverage[n-1].Time <= time {
		return n
	}
	return sort.Search(len(p.coverage), func(i int) bool { return p.coverage[i].Time > time })
}

// coverageAt returns the coverage of a call that ended at this time.
func (p *process) coverageAt(time int64) event.Coverage {
	if n := p.changesBy(time); n > 0 {
		return p.coverage[n-1].Coverage
	}
	return event.NoTiming
}

// passResumes takes in the times at which recording resumed, up to a time.
func (p *process) passResumes(time int64) {
	for len(p.resumes) > 0 && p.resumes[0] <= time {
		p.resumed, p.resumes = p.resumed+1, p.resumes[1:]
		// Any of them may have been recorded again unseen.
		clear(p.events)
	}
}

// applyEnd ends a process's untimed work with the process.
func (m *streamModel) applyEnd(p *process, horizon int64) {
	if p.end < horizon {
		for _, c := range p.contexts {
			m.witness(&c.all, p.end, nil)
		}
	}
}

// forgetProcess drops a process that has nothing more to tell, and returns how
// much is held for it.
func (e *Engine) forgetProcess(p *process) int {
	p.passResumes(e.inbox.horizon)
	p.coverage = dropFirst(p.coverage, max(0, p.changesBy(e.inbox.horizon)-1))
	p.hostRuns.forgetBefore(e.model.forgotten)
	held := len(p.orphans.entries) + len(p.bodies.entries) + p.threads
	// Late records bring back a process that is only a name.
	isOnlyName := p.firstCall == forever && p.resumed+len(p.resumes)+len(p.coverage) == 0 && p.end == forever
	if held+p.unclaimed == 0 && (p.end < e.inbox.horizon || isOnlyName) {
		e.gain.finish(p)
		delete(e.registry.processes, p.id)
		return 0
	}
	return 1 + held + len(p.hostRuns.recent) + len(p.coverage) + len(p.contexts) + p.overlaps.forgetBefore(e.samples.countedUntil)
}
