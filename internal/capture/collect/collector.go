// Package collect gathers the events of running processes. It drains their
// rings, samples their blocked threads, names their stacks, and emits chunks of
// a recording. It never makes a process wait.
package collect

import (
	"slices"
	"sync/atomic"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/capture/estimate"
	"gpublame/internal/capture/peers"
	"gpublame/internal/capture/shared"
	"gpublame/internal/recording"
	"gpublame/internal/symbols/python"
	"gpublame/internal/symbols/stacks"
	"gpublame/skiplist"
	"gpublame/wrappers"
)

// Config says what the processes were started with.
type Config struct {
	Tables  []wrappers.Table
	List    *skiplist.List
	Library string // the path of the preloaded library
	Window  Window
	Light   bool // no CUPTI, and few stacks for launches
	// RankVariables are those from which a process takes its rank, best first.
	RankVariables []string
	// Boundaries returns the times up to now at which the run is to be cut into periods.
	Boundaries func(now int64) []int64
	// OpenSince returns the start of the earliest period that has not ended, or 0. It is called as Run's emit is.
	OpenSince func() int64
}

// Collector serves one run.
type Collector struct {
	functions     *functions
	library       string
	light         bool
	programPid    int // whose end the caller tells of
	rankVariables []string
	peers         *peers.Listener
	files         *stacks.Files
	stacks        *stacks.Store
	pythonStacks  *python.Store
	ids           identifiers
	ranges        *rangeTable
	window        *windowState
	boundaries    boundaryState
	facts         runFacts
	overflow      overflow
	busiest       busiestListener
	openSince     func() int64

	processes []*process
	raw       *rawChunk
	send      func() // passes that on to be named
	clock     watermarkClock

	began, lastRead int64 // the clock
	rests           bool  // since nothing has run for a while

	oldestSeen  int64 // of the calls in progress, in this pass
	oldestCall  atomic.Int64
	isRunWanted atomic.Bool
	toldToEndAt atomic.Int64     // the first time
	inProgress  []CallInProgress // the namer's
}

// Listen returns a collector that processes can connect to.
func Listen(config Config) (*Collector, error) {
	listener, err := peers.Listen()
	if err != nil {
		return nil, err
	}
	functions := newFunctions(config.Tables, config.List)
	if config.Light {
		functions.lighten()
	}
	return &Collector{
		functions:     functions,
		library:       config.Library,
		light:         config.Light,
		rankVariables: config.RankVariables,
		peers:         listener,
		files:         stacks.NewFiles(),
		stacks:        stacks.NewStore(),
		pythonStacks:  python.NewStore(),
		ranges:        newRangeTable(),
		window:        newWindowState(config.Window),
		boundaries:    boundaryState{due: config.Boundaries},
		openSince:     config.OpenSince,
		ids:           newIdentifiers(),
		raw:           new(rawChunk),
		began:         shared.Now(),
	}, nil
}

// Close releases the socket and the files that were opened.
func (c *Collector) Close() {
	c.peers.Close()
	c.files.Close()
}

// OldestCall returns when the oldest CUDA call in progress began, or about the
// present time if there is none. Any goroutine may ask.
func (c *Collector) OldestCall() int64 { return c.oldestCall.Load() }

// AskForRun has the next chunk sent soon, with what is known of the run. Any goroutine may ask.
func (c *Collector) AskForRun() { c.isRunWanted.Store(true) }

// ExpectEnd says that the run has been told to end, so that a child's error, as on Ctrl-C, is no failure.
func (c *Collector) ExpectEnd() { c.toldToEndAt.CompareAndSwap(0, shared.Now()) }

// Run collects until stop is closed, then fills in what it knows of the run,
// whose End is then its last boundary. It passes each chunk to emit, which must not keep it.
func (c *Collector) Run(programPid int, stop <-chan struct{}, emit func(*recording.Chunk), run *event.Run) {
	names, estimates := newNamer(c.functions, c.library, &c.overflow), estimate.New()
	c.programPid = programPid
	watermark := c.began
	queue := startNamingQueue(func(p *rawChunk) {
		if c.openSince != nil {
			// What comes after the watermark may be counted in a later period than its own.
			names.term = term{now: p.sentAt, since: min(c.openSince(), watermark)}
		}
		names.complete(p)
		estimates.Add(&p.chunk.Events)
		watermark = max(watermark, p.chunk.Events.Watermark)
		if run := p.chunk.Run; run != nil {
			names.addCallNotices(&run.Notices, p.faults, run.End)
		}
		c.inProgress = names.nameCallsInProgress(p.inProgress)
		emit(&p.chunk)
	})
	c.boundaries.run = *run
	c.raw.chunk.Events.SamplePeriod = int64(c.samplePeriod())
	c.window.begin(run.Start, c.raw)
	c.send = func() { c.raw = queue.exchange(c.raw) }
	c.drainUntil(stop)
	queue.close()
	names.addCallNotices(&c.facts.notices, append(c.facts.faults, c.facts.hang), shared.Now())
	c.facts.notice(c.window.notice())
	c.describe(run, &c.facts)
	run.End = c.boundaries.run.End
}

const (
	chunkPeriod = 100 * time.Millisecond
	chunkEvents = 16384
)

func (c *Collector) drainUntil(stop <-chan struct{}) {
	var lastSent, nextLook, lastLookTook int64
	lastRecord := shared.Now()
	for due := sleep(0); ; {
		select {
		case <-stop:
			c.finish()
			c.send()
			return
		case <-c.window.Toggle:
			c.window.toggle(shared.Now(), c.raw)
		case <-due:
		}
		now := shared.Now()
		if isWoken := c.rests && c.peers.KnockedOn(); c.pass(now) || isWoken {
			lastRecord = now
		}
		if now >= nextLook && c.window.isOpen() {
			// With many threads, look less often rather than use more of a core. A look
			// that is slow only once was preempted.
			began := shared.Now()
			c.sampleBlocked()
			took := shared.Now() - began
			nextLook, lastLookTook = began+10*min(took, lastLookTook), took
		}
		if c.isRunWanted.Swap(false) {
			c.raw.chunk.Run = c.runSoFar()
			c.raw.chunk.Run.End = now
			c.findCallsInProgress(now)
		}
		isFollowed := len(c.processes) > 0 || len(c.boundaries.open) > 0
		if c.raw.events() >= chunkEvents || c.isUrgent() || isFollowed && time.Duration(now-lastSent) >= chunkPeriod {
			c.send()
			lastSent = now
		}
		due = c.nextPass(time.Duration(now - lastRecord))
	}
}

// pass drains every process once, and reports whether any had written.
func (c *Collector) pass(now int64) (busy bool) {
	c.peers.Accept(func(pid int, memory *shared.Memory) {
		c.processes = append(c.processes, c.newProcess(pid, memory))
		busy = true
	})
	before := c.raw.events()
	c.oldestSeen = now
	c.findDeadline(now)
	watermark := now - watermarkMargin
	c.processes = slices.DeleteFunc(c.processes, func(p *process) bool {
		if p.memory.Abandoned() || p.memory.Overwritten() {
			p.finish(shared.Now())
			return true
		}
		watermark = min(watermark, p.drain())
		return false
	})
	c.oldestCall.Store(c.oldestSeen)
	added := c.raw.events() - before
	c.window.keepTime(now, c.raw)
	for _, p := range c.processes {
		p.command(c.window.control(now))
	}
	c.peers.AnnounceCUDA(slices.ContainsFunc(c.processes, (*process).usesCUDA))

	watermark, forced := c.clock.advance(now, watermark, added)
	if forced {
		for _, p := range c.processes {
			p.overtake(watermark)
		}
	}
	c.clock.issue(watermark)
	c.raw.chunk.Events.Watermark = c.clock.issued
	c.addBoundaries(now)
	return busy || added > 0
}

func (c *Collector) finish() {
	c.boundaries.due, c.boundaries.open = nil, nil
	c.pass(shared.Now())
	for _, p := range c.processes {
		p.finish(shared.Now())
	}
	c.processes = nil
	c.window.end(shared.Now(), c.raw)
}

// plausible rules out times that a scribbled record could hold.
func (c *Collector) plausible(time int64) bool {
	if time > c.lastRead {
		c.lastRead = shared.Now()
	}
	return time >= c.began && time <= c.lastRead
}
