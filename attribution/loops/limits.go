package loops

// The rules' thresholds.
const (
	millisecond = 1_000_000

	// Fewer turns make no loop.
	fewestSteps = 3
	// A step is not slow by less than this.
	shortestStall = 2 * millisecond
	// Warm-up may come in any of the first few steps, and goes on while steps are slow.
	warmUpSteps, mostWarmUp = 3, 8
	// An inner loop of up to this many turns, beside other kernels, is one of micro-batches.
	mostMicroBatches = 8
	// A line with no loop calls one function at most this often.
	mostCallsInLine = 6
	// A thread cannot block and be woken in less.
	shortestAwait = millisecond / 20
	// Layers follow each other sooner than this.
	shortestPreparation = millisecond / 4
	// A model has at most this many layers.
	mostLayers = 128
	// A turn that launches from this many places does a whole job. In Python it takes fewer,
	// since a model's layers are known for what they are.
	manySites, manyPythonSites = 8, 3
	// A loop is left out if it takes less than 1/n of the longest: before it, and after.
	earlierShare, laterShare = 10, 100
)

// Limits that keep time, memory and a profile's size bounded whatever the events are.
const (
	mostNodes, mostChildren    = 1 << 19, 1 << 12
	mostTransitions, mostWays  = 1 << 19, 48 // in all, and from one call
	mostCrossed, mostAround    = 3, 8        // loops of one function that a new one overlaps
	mostLoops, mostLoopsInNode = 1 << 14, 64
	mostLanes                  = 256 // processes that one loop tells apart
	mostCandidates, mostShown  = 32, 6
	earlyTurns                 = 3 * mostWarmUp // kept one by one
	mostLongest, mostExplained = 32, 10
	mostCauses, mostFrames     = 3, 6
	mostPoints                 = 256
	longestHistory             = 1 << 17     // launches, and samples, kept to explain slow steps by
	mostEffort, effortOfPath   = 1 << 21, 32 // in entries of that history
	longestTurn                = 1 << 50     // nanoseconds
)
