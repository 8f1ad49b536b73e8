package attribution

import (
	"slices"

	"gpublame/attribution/event"
)

// This file books calls that are still in progress when a period is due, so that a
// hang shows in each period that it covers. What is booked now is not booked again.

// prepaid is a span of a call that has been counted: as a wait, or else by its samples.
type prepaid struct {
	span
	isWait bool
}

func (b *waitBlamer) prepay(call *event.Call, watermark int64) {
	t := b.registry.thread(call.Thread)
	start, reason := call.Start, t.overdueReason(call)
	if n := len(t.prepaid); n > 0 {
		start = max(start, t.prepaid[n-1].end)
	}
	// Only unfinished GPU work keeps the watermark from passing an overdue call.
	if isBehindWork := watermark < call.End; reason == event.NoReason && isBehindWork {
		if !call.Op.Submits() {
			return
		}
		reason = event.OtherReason
	}
	if start >= call.End {
		return
	}
	t.prepaid, t.lastEvent = append(t.prepaid, prepaid{span{start, call.End}, reason != event.NoReason}), max(t.lastEvent, call.End)
	if n := len(t.prepaid); n > 1 && t.prepaid[n-2].end == start && t.prepaid[n-2].isWait == t.prepaid[n-1].isWait {
		t.prepaid[n-2].end, t.prepaid = call.End, t.prepaid[:n-1]
	}
	if reason == event.NoReason {
		return
	}
	site := Key{Stack: call.Stack, Group: t.Group, Device: call.Device, Reason: reason, Leaf: event.Leaf{Kind: event.Unknown}}
	if call.Kernel != 0 {
		site.Leaf = event.Leaf{Kind: event.After, Work: event.KernelWork, Kernel: call.Kernel}
	}
	for opened, closed := range b.books.window.within(start, call.End) {
		for from, to := range b.books.boundaries.split(opened, closed) {
			books, _ := b.books.at(from)
			books.row(site).Add(&Values{Wait: to - from, WaitCause: to - from})
		}
	}
}

// overdueReason is syncReason for a call that has not told its kinds of memory, and
// that may be ahead of the model of streams.
func (t *thread) overdueReason(call *event.Call) event.Reason {
	copiedUntil := t.lastCopy.end
	if t.calls.length > 0 {
		if last := t.calls.back(); last.Op == event.OpCopyAsync && last.Stream == call.Stream && touchesHost(last) {
			copiedUntil = last.End
		}
	}
	switch {
	case call.Op == event.OpCopyAsync:
		return event.PageableCopy
	case call.Op == event.OpStreamSync && call.Start-copiedUntil <= atOnce:
		return event.BlockingCopy
	}
	return t.syncReason(call, new(stream))
}

func (t *thread) isPrepaidAt(time int64) bool {
	return slices.ContainsFunc(t.prepaid, func(p prepaid) bool { return p.isWait && p.start <= time && time < p.end })
}

// blameInPieces blames a wait that crosses a boundary, or of which some has been prepaid.
func (b *waitBlamer) blameInPieces(w *wait, whole waitSpan) {
	blame := func(start, end int64) {
		for from, to := range b.books.boundaries.split(start, end) {
			b.charged, _ = b.books.at(from)
			b.blameWait(w, waitSpan{from, to, b.charged.row(w.site)})
		}
	}
	start := whole.start
	for _, paid := range w.thread.prepaid {
		if paid.end > start && paid.start < whole.end {
			blame(start, paid.start)
			start = paid.end
		}
	}
	blame(start, whole.end)
	b.charged = &b.books.ledger
}

// forgetPrepaid is told that the thread's calls up to a time have been blamed.
func (t *thread) forgetPrepaid(time int64) {
	// Until a later wait has come, it may be of a call that has still not returned.
	for len(t.prepaid) > 0 && t.prepaid[0].end < time && (t.prepaid[0].end <= t.waitedUntil || len(t.prepaid) > 1 && t.prepaid[1].start > t.prepaid[0].end) {
		t.prepaid = dropFirst(t.prepaid, 1)
	}
}
