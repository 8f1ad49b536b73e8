package event

// The flags of a call that submits work in a process whose GPU times are estimated. Unless
// it is a copy, its Other is then a hash of the function and the grid, or of the graph or the size.
const (
	EstimatedCall = 2
	MeasuredCall  = 4  // a Measurement should follow
	GuessedStack  = 64 // its Stack is only that of an earlier launch of its kernel
)

// IsEstimated says whether the times of the call's work are estimated.
func (c *Call) IsEstimated() bool { return c.Op.Submits() && c.Flags&EstimatedCall != 0 }

// IsMeasured says whether events were put around the call's work.
func (c *Call) IsMeasured() bool { return c.Op.Submits() && c.Flags&MeasuredCall != 0 }

// WorkKind is the kind of the work that the call makes.
func (c *Call) WorkKind() WorkKind {
	switch fromHost, toHost := c.From != DeviceMemory, c.To != DeviceMemory; {
	case c.Op == OpMemset:
		return MemsetWork
	case c.Op != OpCopy && c.Op != OpCopyAsync:
		return KernelWork
	case fromHost && toHost:
		return CopyHtoH
	case fromHost:
		return CopyHtoD
	case toHost:
		return CopyDtoH
	}
	return CopyDtoD
}

// Measurement is what two CUDA events around the work of a call have shown. Attribution
// does not read it: the estimates that rest on it come as Work.
type Measurement struct {
	CallStart int64
	// When the first event had been recorded, the driver's function had returned, and both events were seen to be over.
	Issued, Returned, Seen int64
	Begin                  int64  // when the first event came, on Clock
	Length                 int64  // up to the second; -1 if there was none
	Clock                  uint32 // one for each context of the process; 0 if the events could not be read
	Process                ProcessID
	Thread                 ThreadID
}
