package event

// Reason is why a call made its thread wait.
type Reason uint8

// The reasons. Each has a row in the table below.
const (
	NoReason Reason = iota
	Explicit
	Poll
	BlockingCopy
	PageableCopy
	Free
	QueueFull
	ModuleLoad
	DriverLock
	OtherReason
	LaunchBlocking // CUDA_LAUNCH_BLOCKING
	OutsideCUDA    // for a callback, another thread or a word of memory to tell that work has ended
	// With these no thread waited, but work did: for another stream's, which it need not have.
	BehindCopy
	BehindKernel // which fills the device, and has no lower priority
	SharedQueue  // though both fit on the device
	// ReasonCount is one more than the last.
	ReasonCount
)

// reasons is all that is known of each reason.
var reasons = [ReasonCount]struct {
	label string // in profiles, so none is ever renamed
	// The driver held up a call that does not wait by itself, so the program has no
	// wait to remove there, and did not choose the work that it waited for.
	imposed bool
}{
	Explicit:       {label: "explicit"},
	Poll:           {label: "poll"},
	BlockingCopy:   {label: "blocking_copy"},
	PageableCopy:   {label: "pageable_copy"},
	Free:           {label: "free"},
	QueueFull:      {label: "queue_full", imposed: true},
	ModuleLoad:     {label: "module_load"},
	DriverLock:     {label: "driver_lock", imposed: true},
	OtherReason:    {label: "other"},
	LaunchBlocking: {label: "launch_blocking"},
	OutsideCUDA:    {label: "outside_cuda"},
	BehindCopy:     {label: "behind_copy"},
	BehindKernel:   {label: "behind_kernel"},
	SharedQueue:    {label: "shared_queue"},
}

// String is the value of the profile's reason label.
func (r Reason) String() string { return reasons[r].label }

// IsImposed says whether the driver held up a call that does not wait by itself.
func (r Reason) IsImposed() bool { return reasons[r].imposed }

// IsTurn says whether work waited for its turn on a device, rather than a thread for work.
func (r Reason) IsTurn() bool { return r == BehindCopy || r == BehindKernel || r == SharedQueue }
