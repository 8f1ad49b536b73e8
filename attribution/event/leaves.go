package event

// LeafKind says what the innermost frame of a row stands for.
type LeafKind uint8

// The kinds of leaf.
const (
	NoLeaf          LeafKind = iota // the row ends in its host stack
	GPUWork                         // Work, and Kernel for a kernel
	After                           // the last work that a wait covers, when no work is timed
	GraphWork                       // an untimed graph launch, as the last work that a wait covers
	HostFunction                    // a host function that a stream ran
	StreamOperation                 // a stream's wait for a value, a semaphore or the like
	LaunchLatency                   // submitted work had not yet started
	Driver                          // the call outlasted the work that it waited for
	Unknown                         // the GPU records are missing
	Unsampled                       // host time in which no sample fell
)

// Leaf is the innermost frame of a row.
type Leaf struct {
	Kernel KernelID
	Kind   LeafKind
	Work   WorkKind
}
