package collect

import (
	"encoding/binary"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// addHostRun dates the run of a host function by its end, since the watermark did not wait for it.
func (t *thread) addHostRun(record *shared.HostRunRecord) bool {
	if !t.plausible(record.Start) || !t.plausible(record.End) || record.End < max(record.Start, t.lastCall.End) {
		return false
	}
	function := shared.StackRecord{Generation: record.Generation, Frames: 1, End: shared.StackComplete}
	stack := t.unwinder.Finish(function, binary.NativeEndian.AppendUint64(nil, record.Function), t.mirror)
	t.lastCall = shared.CallRecord{Start: record.End, End: record.End}
	*push(&t.batch().Calls) = event.Call{
		Start: record.End, End: record.End, Other: uint64(record.End - record.Start),
		Thread: t.id, Stack: t.siteID(site{stack: stack, isHostFunction: true}),
	}
	return true
}
