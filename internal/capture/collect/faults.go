package collect

import (
	"fmt"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// callNotice is a notice about a call, whose name is known only once its stack has names.
type callNotice struct {
	site         event.StackID
	time         int64
	event.Notice // its text follows that name
}

// addCallNotices adds those that were known by a time.
func (n *namer) addCallNotices(to *event.Notices, notices []callNotice, by int64) {
	for _, m := range notices {
		if m.site != 0 && m.time <= by {
			m.Text = n.meanings[m.site-1].call + " " + m.Text
			to.Add(m.Notice)
		}
	}
}

// gpuFaults are the errors after which a context can do no more work: those that cuda.h
// calls uncorrectable, or says that the process or context does not survive. The driver
// and the runtime number them alike.
var gpuFaults = map[uint16]string{
	214: "an uncorrectable memory error", 220: "an uncorrectable NVLink error", 226: "an exception that the GPU contained",
	700: "an illegal address", 702: "a kernel that timed out", 710: "a device-side assert",
	714: "a stack error", 715: "an illegal instruction", 716: "a misaligned address", 717: "an invalid address space",
	718: "an invalid program counter", 719: "a failed kernel", 721: "a kernel that leaked tensor memory",
	810: "that the MPS server terminated its client", 911: "an error in an external device",
}

// noteFailure names the first call of a process that met such an error.
func (t *thread) noteFailure(record *shared.CallRecord) {
	if fault := gpuFaults[record.Operands.Result]; fault != "" && !t.faulted {
		t.faulted = true
		text := fmt.Sprintf("reported %s (error %d); the GPU work that was unfinished then may be [unknown].", fault, record.Operands.Result)
		t.facts.faults = append(t.facts.faults, callNotice{t.callSite(record.Site), record.End, event.Notice{Kind: event.GPUFault, Text: text}})
	}
}

// addUnfinishedCall adds the call that the thread was in when its process ended.
func (t *thread) addUnfinishedCall(now int64) {
	slot := *t.slot
	if t.isInCall(&slot) && t.addCall(&shared.CallRecord{
		Start: max(slot.Call_start, t.lastCall.End), End: now, Site: slot.Site,
		Operands: shared.Operands{Stream: slot.Stream, Handle: slot.Handle},
	}, event.Unfinished) {
		call := &t.batch().Calls[len(t.batch().Calls)-1]
		call.Stack = t.siteOfUnfinished(&slot)
		t.facts.noteHang(call)
	}
}

// noteHang is for a wait that comes after the last GPU work, which the report's findings leave out.
func (f *runFacts) noteHang(call *event.Call) {
	if length := time.Duration(call.End - call.Start); length > max(f.hang.Length, 250*time.Millisecond) {
		text := fmt.Sprintf("had not returned after %.1f s, when its recording ended; the profile has its stack under wait.", length.Seconds())
		f.hang = callNotice{call.Stack, call.End, event.Notice{Kind: event.Hang, Text: text, Length: length}}
	}
}

// isInCall allows for a record that was written just after the slot was copied.
func (t *thread) isInCall(slot *shared.ThreadSlot) bool {
	return slot.Call_start != 0 &&
		(t.lastCall.Start < slot.Call_start || t.lastCall.Site.Callee != slot.Site.Callee && t.functions.isDriver(slot.Site.Callee.Function))
}

func (t *thread) siteOfUnfinished(slot *shared.ThreadSlot) event.StackID {
	// A launch takes its stack as it returns, so one that hung has only a sample's.
	here, _ := t.site(slot.Site)
	if w := t.watch; here.stack == nil && w != nil && w.sample.Time > slot.Call_start && w.site.callee == slot.Site.Callee {
		here = w.site
	}
	if here.stack == nil || !here.stack.Sampled {
		return t.callSite(slot.Site)
	}
	here.throughWrapper = true
	return t.siteID(here)
}
