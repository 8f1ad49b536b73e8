package collect

import (
	"regexp"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
	"gpublame/skiplist"
	"gpublame/wrappers"
)

// functions is the wrapped functions, by the library's numbers.
type functions struct {
	all         []wrappers.Function // with nothing at index 0
	duties      []byte
	driverCount int
	list        *skiplist.List
}

func newFunctions(tables []wrappers.Table, list *skiplist.List) *functions {
	f := &functions{
		all:         append([]wrappers.Function{{}}, wrappers.Numbered(tables)...),
		driverCount: len(tables[0].Functions),
		list:        list,
	}
	f.duties = make([]byte, len(f.all))
	for number, function := range f.all {
		treatment := list.Treatment(function.Name)
		if f.isDriver(uint16(number)) {
			treatment = list.Intercepted(function.Name)
		}
		f.duties[number] = dutyOf(function, treatment)
	}
	return f
}

// lighten unwraps what frameworks call around every launch: the runtime's launch
// functions, which only name the driver's, and questions about kernels.
func (f *functions) lighten() {
	aboutKernels := regexp.MustCompile(`^cu(da)?((Func|Kernel)[GS]et(Attribute|Function)|Occupancy)`)
	for number, function := range f.all {
		launches := f.duties[number] == shared.DutySubmit && f.list.Treatment(function.Name) == skiplist.Launch && f.list.IsRuntimeFunction(function.Name)
		if launches || f.duties[number] == shared.DutyFlag && aboutKernels.MatchString(function.Name) {
			f.duties[number] = shared.DutySkip
		}
	}
}

func (f *functions) isDriver(number uint16) bool { return number >= 1 && int(number) <= f.driverCount }

func (f *functions) knows(callee shared.Callee) bool {
	return int(max(callee.Function, callee.Runtime)) < len(f.all)
}

// dutyOf says what the library must record for a treatment.
func dutyOf(function wrappers.Function, treatment skiplist.Treatment) byte {
	switch treatment {
	case skiplist.Skipped:
		return shared.DutySkip
	case skiplist.Init:
		return shared.DutyInit
	case skiplist.Launch:
		if function.Takes("CUfunction") {
			return shared.DutyKernel
		}
		return shared.DutySubmit
	case skiplist.GraphLaunch, skiplist.HostFunction, skiplist.StreamOp, skiplist.Memset:
		return shared.DutySubmit
	case skiplist.Copy:
		return shared.DutyCopy
	case skiplist.Sync, skiplist.Free:
		return shared.DutyWait
	case skiplist.Poll:
		return shared.DutyPoll
	case skiplist.Event, skiplist.EventWait:
		return shared.DutyEvent
	case skiplist.EventDestroy, skiplist.Stream, skiplist.StreamDestroy, skiplist.GraphCopy, skiplist.GraphDestroy:
		return shared.DutyNote
	case skiplist.CaptureEnd:
		return shared.DutyCaptured
	case skiplist.CaptureBegin:
		return shared.DutyCapture
	case skiplist.ContextDestroy:
		return shared.DutyReset
	case skiplist.Module:
		return shared.DutyModule
	case skiplist.Alloc, skiplist.Release:
		if function.Takes("CUstream") {
			return shared.DutyNote
		}
	}
	return shared.DutyFlag
}

// opOf says what a driver function does in a role. Its signature tells the
// variants of a role apart.
func opOf(function wrappers.Function, treatment skiplist.Treatment) event.Op {
	byStream := func(with, without event.Op) event.Op {
		if function.Takes("CUstream") {
			return with
		}
		return without
	}
	switch treatment {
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
