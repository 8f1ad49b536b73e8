package record

import (
	"fmt"
	"time"

	"gpublame/attribution/event"
)

// This file notices a run that had stood still for some time when it ended, whatever its threads
// were doing. Whether that time is long for this program is for the diagnosis to say.

const (
	shortestStall = int64(time.Second)
	// A call that returns sooner has waited for nothing, as with a watchdog's.
	shortestWait = int64(time.Millisecond)
)

// progress follows the events of all processes.
type progress struct {
	madeAt  int64      // when GPU work was last launched, or known to end
	unready event.Call // the latest that found work unfinished, or never returned

	windowLevel     int64 // negative while it is closed
	windowChangedAt int64
}

func (p *progress) add(batch *event.Batch) {
	for i := range batch.Calls {
		switch call := &batch.Calls[i]; {
		case call.Status == event.NotReady || call.Status == event.Unfinished:
			if call.End >= p.unready.End {
				p.unready = *call
			}
		case call.Op.MakesWork() || hasWaited(call) || p.answersPoll(call):
			p.madeAt = max(p.madeAt, call.End)
		}
	}
	for i := range batch.Work {
		p.madeAt = max(p.madeAt, batch.Work[i].End)
	}
	for _, change := range batch.Window {
		wasOpen := p.windowLevel >= 0
		if p.windowLevel += change.Delta; wasOpen != (p.windowLevel >= 0) {
			p.windowChangedAt = max(p.windowChangedAt, change.Time)
			if !wasOpen && p.madeAt != 0 {
				p.madeAt = max(p.madeAt, change.Time)
			}
		}
	}
}

// answersPoll reports whether a call has found the work done that the last did not.
func (p *progress) answersPoll(call *event.Call) bool {
	last := &p.unready
	return last.End > p.madeAt && call.Op == last.Op && call.Thread == last.Thread && call.Stream == last.Stream && call.Handle == last.Handle
}

func hasWaited(call *event.Call) bool {
	return call.End-call.Start >= shortestWait && (call.Op == event.OpStreamSync || call.Op == event.OpEventSync || call.Op == event.OpContextSync)
}

// stall returns a notice, which has no text unless the run stands still, and since when it does. It takes when
// the program was told to end, or 0: one that ends by itself may do as it likes once its GPU work is done.
func (p *progress) stall(toldAt int64, awaitedRequestAt func() int64) (notice event.Notice, since int64) {
	since, until := p.madeAt, max(toldAt, p.unready.End)
	if p.windowLevel < 0 && p.windowChangedAt < until-shortestStall {
		// A program that leaves the chosen range has moved on. A timer or a signal closes the window by more.
		if until = p.windowChangedAt; p.windowLevel == -1 || toldAt == 0 {
			return event.Notice{}, 0
		}
	}
	if since == 0 || until-since < shortestStall {
		return event.Notice{}, 0
	}
	// A server may wait for requests for as long as it likes, but not for its GPU.
	if p.unready.End-since < shortestStall {
		if since = max(since, awaitedRequestAt()); until-since < shortestStall {
			return event.Notice{}, 0
		}
	}
	length := time.Duration(until - since)
	text := fmt.Sprintf("No GPU work was launched or finished in the last %.1f s that were recorded before the run was stopped.", length.Seconds())
	return event.Notice{Kind: event.Stalled, Text: text, Length: length}, since
}
