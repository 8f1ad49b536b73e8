package event

import "cmp"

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
	Unexplained                     // far too long for either latency or the driver, and nothing recorded ran
	PoolTrim                        // a sync gave a memory pool's free memory back to the system
	OtherGPU                        // the work, or the thread that launches it, waited for another GPU
)

// Leaf is the innermost frame of a row.
type Leaf struct {
	Kernel KernelID
	Kind   LeafKind
	Work   WorkKind
}

// NamesKernel reports whether the leaf stands for a kernel whose name is known.
func (l Leaf) NamesKernel() bool { return l.Kernel != 0 && l.Work == KernelWork && l.IsWork() }

// IsWork reports whether the leaf stands for a kernel, a copy or a memset, timed or not.
func (l Leaf) IsWork() bool { return l.Kind == GPUWork || l.Kind == After }

// WorkName is "heavy" or "copy DtoH", or "" if the leaf stands for no GPU work. kernel
// is the name of its kernel, if it has one.
func (l Leaf) WorkName(kernel string) string {
	switch {
	case l.Kind == GraphWork:
		return "graph"
	case !l.IsWork():
		return ""
	case l.Work == KernelWork && kernel != "":
		return kernel
	}
	return WorkNames[l.Work]
}

// Name is WorkName or, for a leaf that stands for no GPU work, its frame.
func (l Leaf) Name(kernel string) string { return cmp.Or(l.WorkName(kernel), LeafFrames[l.Kind]) }

// Frame is the leaf as a stack shows it: "[gpu] heavy", "[after heavy]" or "[driver]".
func (l Leaf) Frame(kernel string) string {
	switch l.Kind {
	case GPUWork:
		return "[gpu] " + l.WorkName(kernel)
	case After, GraphWork:
		return "[after " + l.WorkName(kernel) + "]"
	}
	return LeafFrames[l.Kind]
}

// LeafFrames names the leaves that stand for no GPU work. Profiles hold these names.
var LeafFrames = map[LeafKind]string{
	HostFunction:    "[host function]",
	StreamOperation: "[stream operation]",
	LaunchLatency:   "[launch latency]",
	Driver:          "[driver]",
	Unknown:         "[unknown]",
	Unsampled:       "[unsampled]",
	Unexplained:     "[unexplained]",
	PoolTrim:        "[pool trim]",
	OtherGPU:        "[another GPU]",
}

// WorkNames names the kinds of work. Profiles hold these names.
var WorkNames = map[WorkKind]string{
	KernelWork: "kernel", MemsetWork: "memset", CopyHtoD: "copy HtoD", CopyDtoH: "copy DtoH",
	CopyDtoD: "copy DtoD", CopyHtoH: "copy HtoH", CopyPeer: "copy peer", CopyOther: "copy",
}
