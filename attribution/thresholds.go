package attribution

// The rules' thresholds, in nanoseconds unless named otherwise. docs/reference/blame.md
// has the rules.
const (
	microsecond = 1000
	millisecond = 1000 * microsecond
	second      = 1000 * millisecond

	// Work that starts this long after it could have is late.
	lateStart = 25 * microsecond
	// Work ended "just before" a moment if it did so this close to it.
	justBefore = 50 * microsecond
	// A kernel can start while the last blocks of the one in its way drain.
	drainOverlap = 10 * microsecond
	// One that ran all through a delay may go on for this fraction of it.
	drainShare = 4
	// A graph node can be stamped as starting before its predecessor ends.
	nodeOverlap = 2 * microsecond
	// How far the GPU's times may differ from the host's.
	clockSlack = 50 * microsecond

	// A launch or a sync that takes longer than this is held up by something else.
	longestLatency = 250 * microsecond
	// A sync after a free from a pool takes at least this long if it trims the pool.
	shortestTrim = 100 * microsecond
	// Unseen work may have run up to this many times as long before a sync as in it.
	unseenWorkShare = 10
	// The news that work has ended passes from one thread to the next within this time.
	wakeUp = millisecond

	// A call that is no sync point must take this long to count as blocked.
	slowCall = 50 * microsecond
	// A sync this soon after a copy belongs to it.
	atOnce = 50 * microsecond
	// The driver stages a pageable upload of up to this many bytes without blocking.
	stagedUploadBytes = 2 << 20
	// A launch queue can be full once it holds this many launches.
	deepQueue = 500
	// With no GPU times, launches behind such a queue must be slow for 1/stallShare of their thread's time.
	stallShare = 8

	pollAnswers = 3
	pollGap     = 2 * millisecond
	// Answers can be this far apart if the thread sleeps between them, as PyTorch's work.wait(timeout) does for 1 or 10 ms.
	sleepingPollGap = 50 * millisecond
	// It must sleep so many times as long as it works, over about so many pauses.
	sleepsPerWork, pausesRemembered = 4, 32
	// The C library's sleep is among so many innermost frames.
	sleepFrames = 4
	// A longer poll is blamed in pieces, so that it holds nothing up.
	pollPiece = second

	// Samples come this often, unless the events say otherwise. Shorter gaps are pooled.
	usualSamplePeriod = 4 * millisecond
	// A thread that was running this recently may be waiting for a processor.
	starvedReach = 50 * millisecond

	// A thread that is blocked on another for this long, so many times, while nothing runs, awaits requests.
	shortestRequestGap, fewestRequests = 100 * millisecond, 3
	// A thread that takes requests uses a sample's worth of processor time for about this many.
	requestsInSample = 8
)

// The constants of the model behind gain. docs/reference/gain.md has its rules.
const (
	// Queued work starts this long after its predecessor ends.
	backToBack = 1500
	// Shorter work is taken to leave room on its device for other streams.
	briefWork = 10 * microsecond
	// No device runs more than so many large blocks at once, and every one can run the second number.
	blocksInWave, blocksThatFit = 512, 64
	// A copy that does not block still takes this long to submit.
	asyncCall = 5 * microsecond
	// A stream holds this many launches. Its room is checked once in every stride.
	queueDepth, queueStride = 1024, 32
	// A thread is minor if it has launched less than 1/minorShare of what the busiest has.
	minorShare = 50
	// Threads take turns if their calls overlap at most once in this many changes of thread.
	turnsPerCollision = 8
	// Samples say little of a shorter time between two calls.
	shortInterval = 200 * microsecond
	// A wait this long for a peer, with no thread running meanwhile, overlaps no work.
	shortestRequestWait = 10 * millisecond
	// Nor does a sleep this long.
	shortestRequestSleep = second
	// Helpers must be watched for this many sample periods before it is believed that they rest.
	periodsToWatch = 4
	// A thread is held to its helpers' pace if it waits for them 1/starvedShare of its time.
	starvedShare = 10
)

// Limits that keep time and memory bounded whatever the events are.
const (
	// A search for a culprit gives up after this many candidates.
	maxCandidates = 1024
	// A context remembers the untimed work of this many destroyed streams.
	maxDeparted = 64
	// So many events that processes share are followed.
	maxSharedEvents = 1 << 14
	// So many gaps get their phase by their own time.
	mostLongGaps = 1024
	longestWork  = 1 << 40
	// So many waits are kept for reuse.
	maxSpareWaits = 1 << 14
)

// promptly is how soon after the end of some work a call of this length must
// return, for that work to explain it.
func promptly(length int64) int64 { return max(lateStart, length/10) }
