package collect

import (
	"gpublame/attribution"
	"gpublame/internal/shared"
)

// This file turns what the library copied out of CUPTI into events.

func (t *thread) addNote(record *shared.NoteRecord) bool {
	note := attribution.Note{Time: record.Time, Correlation: record.Correlation}
	switch record.Kind {
	case shared.NoteCorrelation:
		note.Kind = attribution.NoteCorrelation
	case shared.NoteQueueFull:
		note.Kind = attribution.NoteQueueFull
	case shared.NoteModuleLoad:
		note.Kind = attribution.NoteModuleLoad
	default:
		return false
	}
	// CUPTI also sees calls that are still running, and those of its own threads.
	if caller := t.threadOf(record.Tid); caller != nil && t.plausible(record.Time) {
		note.Thread = caller.id
		t.batch().Notes = append(t.batch().Notes, note)
	}
	return true
}

func (t *thread) addWork(record *shared.WorkRecord) bool {
	work := attribution.Work{
		Process: t.process.id, Correlation: record.Correlation, Node: record.Node, Device: t.process.device(int(record.Device)),
	}
	if t.plausible(record.Start) && t.plausible(record.End) && record.Start <= record.End {
		work.Start, work.End = record.Start, record.End
	}
	switch record.Kind {
	case shared.WorkKernel:
		work.Kind, work.Kernel = attribution.KernelWork, t.kernel(record.Detail)
	case shared.WorkMemset:
		work.Kind, work.Bytes = attribution.MemsetWork, record.Detail
	default:
		work.Kind, work.Bytes = copyKind(record.Direction), record.Detail
	}
	t.batch().Work = append(t.batch().Work, work)
	t.findings.work++
	return true
}

// copyKind reads a CUpti_ActivityMemcpyKind.
func copyKind(direction uint8) attribution.WorkKind {
	const hToD, dToH, hToArray, arrayToH, arrayToArray, arrayToD, dToArray, dToD, hToH, peer = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
	switch direction {
	case hToD, hToArray:
		return attribution.CopyHtoD
	case dToH, arrayToH:
		return attribution.CopyDtoH
	case dToD, arrayToArray, arrayToD, dToArray:
		return attribution.CopyDtoD
	case hToH:
		return attribution.CopyHtoH
	case peer:
		return attribution.CopyPeer
	}
	return attribution.CopyOther
}
