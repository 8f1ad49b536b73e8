package event

// Reason is why a call made its thread wait.
type Reason uint8

// The reasons, as the profile's reason label spells them.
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
	// ReasonCount is one more than the last.
	ReasonCount
)

var reasonNames = [ReasonCount]string{
	"", "explicit", "poll", "blocking_copy", "pageable_copy",
	"free", "queue_full", "module_load", "driver_lock", "other",
}

func (r Reason) String() string { return reasonNames[r] }
