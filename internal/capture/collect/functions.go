package collect

import (
	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
	"gpublame/skiplist"
	"gpublame/wrappers"
)

// functions is the wrapped functions, by the library's numbers.
type functions struct {
	all         []wrappers.Function // with nothing at index 0
	roles       []byte
	driverCount int
	list        *skiplist.List
}

func newFunctions(tables []wrappers.Table, list *skiplist.List) *functions {
	f := &functions{
		all:         append([]wrappers.Function{{}}, wrappers.Numbered(tables)...),
		driverCount: len(tables[0].Functions),
		list:        list,
	}
	f.roles = make([]byte, len(f.all))
	for number, function := range f.all {
		role := list.Role(function.Name)
		if f.isDriver(uint16(number)) {
			role = list.Intercepted(function.Name)
		}
		f.roles[number] = libraryRole(function, role)
	}
	return f
}

// lighten unwraps what the list leaves out of a light run.
func (f *functions) lighten() {
	for number, function := range f.all {
		if f.list.SkippedByLight(function.Name) {
			f.roles[number] = shared.RoleSkip
		}
	}
}

func (f *functions) isDriver(number uint16) bool { return number >= 1 && int(number) <= f.driverCount }

func (f *functions) knows(callee shared.Callee) bool {
	return int(max(callee.Function, callee.Runtime)) < len(f.all)
}

// libraryRole says what the library must record for a role.
func libraryRole(function wrappers.Function, role skiplist.Role) byte {
	switch role {
	case skiplist.Skipped:
		return shared.RoleSkip
	case skiplist.Init:
		return shared.RoleInit
	case skiplist.Launch:
		if function.Takes("CUfunction") {
			return shared.RoleKernel
		}
		return shared.RoleSubmit
	case skiplist.GraphLaunch, skiplist.HostFunction, skiplist.StreamOp, skiplist.Memset:
		return shared.RoleSubmit
	case skiplist.Copy:
		return shared.RoleCopy
	case skiplist.Sync, skiplist.Free:
		return shared.RoleWait
	case skiplist.Poll:
		return shared.RolePoll
	case skiplist.Event, skiplist.EventWait:
		return shared.RoleEvent
	case skiplist.EventShare, skiplist.EventDestroy, skiplist.Stream, skiplist.StreamDestroy, skiplist.GraphCopy, skiplist.GraphDestroy:
		return shared.RoleNote
	case skiplist.CaptureEnd:
		return shared.RoleCaptured
	case skiplist.CaptureBegin:
		return shared.RoleCapture
	case skiplist.ContextDestroy:
		return shared.RoleReset
	case skiplist.Module:
		return shared.RoleModule
	case skiplist.ProfilerStart:
		return shared.RoleProfilerStart
	case skiplist.ProfilerStop:
		return shared.RoleProfilerStop
	case skiplist.Alloc, skiplist.Release:
		if function.Takes("CUstream") {
			return shared.RoleNote
		}
	}
	return shared.RoleFlag
}

// opOf says what a driver function does in a role. Its signature tells the
// variants of a role apart.
func opOf(function wrappers.Function, role skiplist.Role) event.Op {
	byStream := func(with, without event.Op) event.Op {
		if function.Takes("CUstream") {
			return with
		}
		return without
	}
	switch role {
	case skiplist.Launch:
		return event.OpKernel
	case skiplist.GraphLaunch:
		return event.OpGraphLaunch
	case skiplist.HostFunction:
		return event.OpHostFunction
	case skiplist.StreamOp:
		return event.OpStreamOperation
	case skiplist.Copy:
		return byStream(event.OpCopyAsync, event.OpCopy)
	case skiplist.Memset:
		return event.OpMemset
	case skiplist.Sync:
		if function.Takes("CUevent") {
			return event.OpEventSync
		}
		return byStream(event.OpStreamSync, event.OpContextSync)
	case skiplist.Poll:
		return byStream(event.OpStreamPoll, event.OpEventPoll)
	case skiplist.Event:
		return byStream(event.OpEventRecord, event.OpContextEventRecord)
	case skiplist.EventWait:
		return byStream(event.OpEventWait, event.OpContextEventWait)
	case skiplist.EventShare:
		return event.OpEventShare
	case skiplist.EventDestroy:
		return event.OpEventDestroy
	case skiplist.Stream:
		return event.OpStreamCreate
	case skiplist.StreamDestroy:
		return event.OpStreamDestroy
	case skiplist.CaptureBegin:
		return event.OpCaptureBegin
	case skiplist.CaptureEnd:
		return event.OpCaptureEnd
	case skiplist.GraphCopy:
		return event.OpGraphCopy
	case skiplist.GraphDestroy:
		return event.OpGraphDestroy
	case skiplist.Context:
		return event.OpContext
	case skiplist.ContextDestroy:
		return event.OpContextDestroy
	case skiplist.Alloc:
		return event.OpAlloc
	case skiplist.Free:
		return event.OpFree
	case skiplist.Release:
		return event.OpRelease
	case skiplist.Module:
		return event.OpModule
	}
	return event.OpOther
}
