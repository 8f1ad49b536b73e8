package collect

import (
	"slices"
	"sync/atomic"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// This file turns what the library copied out of CUPTI into events.

func (t *thread) addNote(record *shared.NoteRecord) bool {
	// CUPTI also sees the calls of its own threads.
	caller := t.threadOf(record.Tid)
	if caller == nil || !t.plausible(record.Start) {
		return true
	}
	note := event.Note{Time: record.Start, Thread: caller.id, Correlation: record.Correlation}
	switch record.Kind {
	case shared.NoteCorrelation:
		note.Kind = event.NoteCorrelation
	case shared.NoteRuntimeCorrelation:
		// The call was in its ring before the runtime returned, but that ring's
		// turn may have been earlier still.
		if caller.lastCall.Start <= record.End && !caller.draining && caller.endedAt == 0 {
			caller.drainRing()
		}
		i, _ := slices.BinarySearch(caller.submissions, record.Start)
		if i == len(caller.submissions) || caller.submissions[i] > record.End {
			return true
		}
		note.Kind, note.Time = event.NoteCorrelation, caller.submissions[i]
	case shared.NoteQueueFull:
		note.Kind = event.NoteQueueFull
	case shared.NoteModuleLoad:
		note.Kind = event.NoteModuleLoad
	default:
		return false
	}
	*push(&t.batch().Notes) = note
	return true
}

// noteSubmission remembers a call that makes work, for a runtime call's note to find.
func (t *thread) noteSubmission(start int64) {
	if atomic.LoadUint32(&t.memory.Status.Runtime_notes) == 0 {
		return
	}
	if len(t.submissions) == cap(t.submissions) {
		settled, _ := slices.BinarySearch(t.submissions, t.clock.issued-int64(time.Second))
		t.submissions = slices.Grow(slices.Delete(t.submissions, 0, settled), len(t.submissions)-settled)
	}
	t.submissions = append(t.submissions, start)
}

func (t *thread) addWork(record *shared.WorkRecord) bool {
	work := event.Work{
		Process: t.process.id, Correlation: record.Correlation, Node: record.Node, Device: t.process.device(int(record.Device)),
	}
	// The GPU's clock is only mapped onto the host's, so it can seem to be ahead.
	const skew = int64(time.Second)
	if t.began <= record.Start && record.Start <= record.End && t.plausible(max(record.End-skew, t.began)) {
		work.Start, work.End = record.Start, record.End
	}
	switch record.Kind {
	case shared.WorkKernel:
		work.Kind, work.Kernel = event.KernelWork, t.kernel(record.Detail)
		work.Blocks = record.Blocks
	case shared.WorkMemset:
		work.Kind, work.Bytes = event.MemsetWork, record.Detail
	default:
		work.Kind, work.Bytes, work.Pageable = copyKind(record.Direction), record.Detail, record.Pageable != 0
	}
	*push(&t.batch().Work) = work
	return true
}

// copyKind reads a CUpti_ActivityMemcpyKind.
func copyKind(direction uint8) event.WorkKind {
	const hToD, dToH, hToArray, arrayToH, arrayToArray, arrayToD, dToArray, dToD, hToH, peer = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
	switch direction {
	case hToD, hToArray:
		return event.CopyHtoD
	case dToH, arrayToH:
		return event.CopyDtoH
	case dToD, arrayToArray, arrayToD, dToArray:
		return event.CopyDtoD
	case hToH:
		return event.CopyHtoH
	case peer:
		return event.CopyPeer
	}
	return event.CopyOther
}
