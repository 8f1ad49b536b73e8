// Package event is the vocabulary that every stage shares: what happened in a run,
// the names behind it, and what is known to be missing. All times are nanoseconds on
// one monotonic clock. It imports nothing else of gpublame.
package event

// Identifiers are opaque to attribution. The producer counts each kind from 1
// and never reuses a value; 0 means none, or not known.
type (
	// StackID names a host stack. That of a call ends in the CUDA function.
	StackID uint32
	// KernelID names a kernel.
	KernelID uint32
	// ProcessID names one program image in one process.
	ProcessID uint32
	// ThreadID names a thread.
	ThreadID uint32
	// GroupID names threads that share their labels, and so their rows.
	GroupID uint32
	// DeviceID names a physical device, the same in every process.
	DeviceID uint32
)

// Stream handles that mean the same in every context.
const (
	LegacyStream    uint64 = 1
	PerThreadStream uint64 = 2
)

// Op is what a call does, as far as blame cares. Recordings store these
// values, so new ones go last.
type Op uint8

// The comments name the operands that each operation reads.
const (
	OpOther              Op = iota // recorded only because it was slow
	OpKernel                       // Stream, Kernel
	OpGraphLaunch                  // Stream, Handle: the executable graph
	OpHostFunction                 // Stream
	OpStreamOperation              // Stream; ordered like work, but never timed
	OpCopy                         // Stream, From, To, Bytes; the blocking form
	OpCopyAsync                    // Stream, From, To, Bytes
	OpMemset                       // Stream
	OpStreamSync                   // Stream
	OpEventSync                    // Handle: the event
	OpContextSync                  // Handle: the context, or 0 for the current one
	OpStreamPoll                   // Stream
	OpEventPoll                    // Handle: the event
	OpEventRecord                  // Stream, Handle: the event
	OpEventWait                    // Stream, Handle: the event
	OpContextEventRecord           // Handle: the event, Other: the context
	OpContextEventWait             // Handle: the event, Other: the context
	OpEventDestroy                 // Handle: the event
	OpStreamCreate                 // Other: the stream, Flags: NonBlockingStream and Urgency
	OpStreamDestroy                // Stream
	OpCaptureBegin                 // Stream
	OpCaptureEnd                   // Stream, Other: the graph
	OpGraphCopy                    // Handle: the source graph, Other: the clone or executable
	OpGraphDestroy                 // Handle: the graph or executable
	OpContext                      // makes or selects a context
	OpContextDestroy               // Handle: the context, or 0 for the current one
	OpAlloc                        // Other: the memory, if it is of a pool; never waits for the device
	OpFree                         // Handle: the memory; waits for the whole context
	OpRelease                      // a free that need not wait
	OpModule                       // loads or unloads code
	OpEventShare                   // Handle: the event, Other: what it is known by in every process
	OpHostRun                      // no call: at Start a host function, which is all of Stack, had run for Other nanoseconds
	opCount
)

// Valid reports whether this version knows the operation.
func (o Op) Valid() bool { return o < opCount }

// Status is how a call ended.
type Status uint8

// Recordings store these values.
const (
	Succeeded  Status = iota
	NotReady          // a poll found work pending
	Failed            // any other error
	Unfinished        // the process ended inside the call
)

// Memory is the kind of memory at one end of a copy.
type Memory uint8

// Recordings store these values.
const (
	DeviceMemory Memory = iota
	PinnedMemory
	PageableMemory
)

// NonBlockingStream is the flag of a stream that ignores the legacy stream.
const NonBlockingStream = 1

// BlockingLaunch is the flag of a launch under CUDA_LAUNCH_BLOCKING.
const BlockingLaunch = 1

// BeginsStep is the flag of the first launch, copy or sync in each step, where a source knows the steps.
const BeginsStep = 1 << 7

// Urgency is how far the priority of the stream that the call made is above the default.
func (c *Call) Urgency() uint8 { return uint8(c.Flags >> 8) }

// Call is one CUDA call. Handles are the driver's own, and may be reused.
type Call struct {
	Start, End int64
	Context    uint64 // current when the call returned
	Stream     uint64
	Handle     uint64
	Other      uint64
	Bytes      uint64
	Thread     ThreadID
	Stack      StackID
	Kernel     KernelID
	Device     DeviceID // that of Context
	Flags      uint32
	Cost       uint32 // the library's own time around the call; 0 if that is not known
	Op         Op
	Status     Status
	From, To   Memory
}

// NoteKind says what a Note tells of a call.
type NoteKind uint8

// Recordings store these values.
const (
	NoteCorrelation NoteKind = iota // the call's work carries Correlation
	NoteQueueFull                   // the call found the launch queue full
	NoteModuleLoad                  // the call loaded code on first use
)

// Note is what CUPTI says of the call that Thread was making at Time.
type Note struct {
	Time        int64
	Thread      ThreadID
	Correlation uint32
	Kind        NoteKind
}

// WorkKind is the kind of a piece of GPU work.
type WorkKind uint8

// Recordings store these values. Arrays count as device memory.
const (
	KernelWork WorkKind = iota
	MemsetWork
	CopyHtoD
	CopyDtoH
	CopyDtoD
	CopyHtoH
	CopyPeer
	CopyOther
)

// Work is one kernel, copy or memset that a device ran. Start and End are both
// 0 when its times are not known.
type Work struct {
	Start, End  int64
	Bytes       uint64
	Process     ProcessID
	Correlation uint32
	Kernel      KernelID
	Device      DeviceID
	Node        uint32 // 1 + its index in a graph; 0 outside graphs
	Kind        WorkKind
	Pageable    bool   // a copy from or to pageable memory
	Blocks      uint16 // in a kernel's grid, as far as this counts; 0 if not known
}

// State is what the scheduler was doing with a sampled thread.
type State uint8

// Recordings store these values.
const (
	NoState State = iota
	Running
	Runnable
	Blocked
)

// String is the value of the profile's state label.
func (s State) String() string { return [...]string{"", "running", "runnable", "blocked"}[s] }

// Sample says that a thread spent about Weight nanoseconds, around Time, in Stack.
type Sample struct {
	Time, Weight int64
	Thread       ThreadID
	Stack        StackID
	State        State
	OnPeer       bool // blocked on another thread or process, not on a sleep or a file
	InCall       bool // in a CUDA function, which may be one that is skipped
	OnGIL        bool // blocked on its interpreter's lock; implies OnPeer
	HoldsGIL     bool
	OnRequest    bool   // blocked on a socket that it serves; implies OnPeer
	Wakes        uint32 // how often it has been woken since it was last seen OnRequest or, if it is not, blocked on a broker; such a sample may have no Weight
	ListenerAway bool   // the thread that takes most requests is at work on one, and all that use CUDA are blocked
	Spins        bool   // in a loop that only waits for memory to change, perhaps with short sleeps
	Ran          int64  // of a blocked thread: how much of Weight it ran for, before it blocked
}

// Thread introduces a thread, no later than the batch with its first event.
type Thread struct {
	ID      ThreadID
	Process ProcessID
	Group   GroupID
}

// ThreadExit says that a thread has ended.
type ThreadExit struct {
	Time   int64
	Thread ThreadID
}

// Coverage is how much a process's GPU records can be relied on.
type Coverage uint8

// Recordings store these values.
const (
	NoTiming      Coverage = iota // no GPU record will come; the initial state
	FullTiming                    // a call with no record made no work
	PartialTiming                 // records may be missing
	Ended                         // the process is gone, and its work with it
	Resumed                       // work may be pending whose launch was not recorded; timing is as before
)

// CoverageChange applies to a process's calls that end at Time or later.
// A process's changes come in the order of their times.
type CoverageChange struct {
	Time     int64
	Process  ProcessID
	Coverage Coverage
}

// WindowChange changes a level that starts at 1. Only what happens while the level
// is positive counts.
type WindowChange struct {
	Time  int64
	Delta int64
}

// Batch is the next part of an event stream. A thread's calls come in the
// order that it made them; everything else may come in any order.
type Batch struct {
	Threads      []Thread
	Calls        []Call
	Notes        []Note
	Work         []Work
	Measurements []Measurement
	Samples      []Sample
	Coverage     []CoverageChange
	Exits        []ThreadExit
	Window       []WindowChange

	// SamplePeriod is how often a thread is sampled. The first batch tells it.
	SamplePeriod int64

	// Step is the function or range that the user calls a step. The first batch tells it.
	Step      string
	FirstStep int64 // unused, but a column of recordings

	// Boundaries are the times, in order, at which the run is cut into periods. Each comes
	// before the watermark passes it.
	Boundaries []int64
	// The periods that end by Deadline cannot wait for later batches. Overdue has the
	// calls that began before it and have not returned, up to the watermark or the
	// deadline. Kernel is the last that their thread launched, if they wait for it.
	Deadline int64
	Overdue  []Call

	// Watermark promises that every call which started before it, every sample
	// and window change before it, and the notes and work of every call which ended before
	// it are in this batch or an earlier one. What breaks the promise still
	// counts, but may be blamed as unknown.
	Watermark int64
}
