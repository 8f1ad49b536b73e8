// Package attribution divides the time that threads wait among the GPU work
// that held them up, and the time that devices idle among the host code that
// left them without work. Events go in and rows of blame come out. Time that
// nothing explains is reported as such, so the shares of a wait or a gap always
// add up to its length. The package does no I/O.
package attribution

import (
	"strconv"

	"gpublame/attribution/collective"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
)

// StreamLabel is a small number for a stream, reused once the stream is gone.
// 0 means none; the stream shown as s0, the legacy stream, is 1.
type StreamLabel uint8

// OtherStreams is the label shared by the streams that find no number free.
const OtherStreams StreamLabel = 129

// String is the value of the profile's stream label.
func (s StreamLabel) String() string {
	switch s {
	case 0:
		return ""
	case OtherStreams:
		return "other"
	}
	return "s" + strconv.Itoa(int(s)-1)
}

// Phase says whether something belongs to a loop of steps.
type Phase uint8

// The phases.
const (
	Repeating       Phase = iota
	OneOff                // loading, compiling, warming up, shutting down
	AwaitingRequest       // a server with no request
)

// Via says what alone made a wait depend on some work.
type Via uint8

// The kinds of dependence.
const (
	Directly         Via = iota // the stream or event that the call named, and what that waits for
	ViaDefaultStream            // only the legacy stream's implicit order
	ViaWholeDevice              // a device-wide call, and work on a stream that the thread was not using
)

// String is the value of the profile's via label.
func (v Via) String() string { return [...]string{"", "default_stream", "whole_device"}[v] }

// Key is the stack and the labels of a row. From the root, the stack is Stack,
// then Captured or a "meanwhile" frame and Meanwhile, then Leaf.
type Key struct {
	Stack     event.StackID // 0 for work whose launch was not seen
	Captured  event.StackID // the call that captured this graph node
	Meanwhile event.StackID // what the thread that held this one up was doing
	Waiter    event.StackID // of a WaitCause row: the stack that waited
	Group     event.GroupID
	Device    event.DeviceID
	Leaf      event.Leaf
	Stream    StreamLabel
	Reason    event.Reason
	State     event.State
	Phase     Phase
	Via       Via
}

// Values are the sample values of a row, in nanoseconds, counts and bytes.
type Values struct {
	Wait, WaitCause, GPUIdle, GPUTime, HostTime, Gain int64
	Syncs, Gaps, Launches, Copied                     int64
}

// Row is one line of blame.
type Row struct {
	Key
	Values
}

// DeviceTotals is how one device spent the time from its first work to its last.
// Busy + Idle + Unknown = LastEnd - FirstStart, less what lay outside the window.
type DeviceTotals struct {
	Device              event.DeviceID
	FirstStart, LastEnd int64
	Busy, Idle, Unknown int64
	Unexplained         int64 // the share of Unknown in which no record is known to be missing
	// The shares of Busy and Idle that fall in the Repeating phase.
	RepeatingBusy, RepeatingIdle int64
	// How much of Busy and Idle the recorder caused, and how much of that in the Repeating phase.
	Slowed, RepeatingSlowed int64
	// The shares of Busy and RepeatingBusy in which only collectives ran.
	Collectives, RepeatingCollectives int64
}

// WindowTotals describes the spans in which the window was open, and then closed.
type WindowTotals struct {
	Limited              bool // the window opened or closed
	Spans                int64
	FirstOpen, LastClose int64
	Open                 int64
}

// Blame is the result of a run.
type Blame struct {
	Rows    []Row          // in a fixed order; no two share a key
	Devices []DeviceTotals // those that ran timed work, by ID
	Window  WindowTotals
	Logs    []collective.Log // of the processes that have a rank, or ran a collective
	Loops   []loops.Loop     // longest first
	// Sync points that mask each other, in the order that they are reached. The
	// gain of each such group is on its last member. No stack is in two.
	Together [][]event.StackID
	// The mean number of blocks, by time and over the whole run, of the kernels that have few.
	SmallGrids map[event.KernelID]int
	// So many processes shared events with another, and gain together with that one.
	United    int
	CallsBack bool // some stream ran a host function
	Timed     bool // some process had GPU times
	Lags      bool // of a period: some of it was not yet known, and is counted in a later one

	SamplePeriod int64 // how often a thread was sampled

	Kernels         int64 // kernels that have a GPU record
	UnmatchedWork   int64 // GPU records whose launch was not seen
	UntimedLaunches int64 // calls whose GPU record never came, or had no times
}

// Policy is a way to divide a wait among GPU work.
type Policy uint8

// The policies.
const (
	// CriticalPath blames the chain of work that the wait depended on.
	CriticalPath Policy = iota
	// Overlap splits each moment equally among all that was running.
	Overlap
)
