package skiplist

import (
	"fmt"
	"slices"
	"strings"
)

// Role is what the preloaded library does with calls of a function.
type Role uint8

// With every role after Flagged, the wrapper also records the operands that attribution needs.
const (
	Skipped Role = iota // not wrapped
	Flagged             // marks the thread as inside CUDA; recorded if slow
	Init
	Launch
	GraphLaunch
	HostFunction
	StreamOp // ordered in a stream, but never timed by CUPTI
	Copy
	Memset
	Sync
	Poll
	Event // records an event
	EventWait
	EventCreate
	EventShare // passes an event to another process, or takes one
	EventDestroy
	Stream // creates a stream
	StreamDestroy
	CaptureBegin
	CaptureEnd
	GraphCopy // instantiates, clones or updates a graph
	GraphDestroy
	Context // makes or selects a context
	ContextDestroy
	Alloc
	Free    // waits for the device
	Release // a free that does not wait
	Module
	ProfilerStart
	ProfilerStop
	roleCount
)

func spellings() []string {
	return []string{
		Skipped: "skipped", Flagged: "flagged", Init: "init",
		Launch: "launch", GraphLaunch: "graph_launch", HostFunction: "host_function", StreamOp: "stream_op",
		Copy: "copy", Memset: "memset", Sync: "sync", Poll: "poll",
		Event: "event", EventWait: "event_wait", EventCreate: "event_create", EventShare: "event_share", EventDestroy: "event_destroy",
		Stream: "stream", StreamDestroy: "stream_destroy", CaptureBegin: "capture_begin", CaptureEnd: "capture_end",
		GraphCopy: "graph_copy", GraphDestroy: "graph_destroy", Context: "context", ContextDestroy: "context_destroy",
		Alloc: "alloc", Free: "free", Release: "release", Module: "module",
		ProfilerStart: "profiler_start", ProfilerStop: "profiler_stop",
	}
}

// String returns the spelling used in skip lists.
func (r Role) String() string {
	if r >= roleCount {
		return fmt.Sprintf("Role(%d)", uint8(r))
	}
	return spellings()[r]
}

// ServesBlame reports whether r is neither Skipped nor Flagged.
func (r Role) ServesBlame() bool { return r > Flagged }

func parseRole(word string) (Role, error) {
	i := slices.Index(spellings(), strings.ToLower(word))
	if i < 0 {
		return 0, fmt.Errorf("unknown role %.60q; use one of %s", word, strings.Join(spellings(), ", "))
	}
	return Role(i), nil
}
