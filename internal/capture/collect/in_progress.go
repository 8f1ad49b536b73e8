package collect

import (
	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// This file tells a draft of the calls that have not returned. They are no events yet.

// CallInProgress ends at the time of the run so far.
type CallInProgress struct {
	event.Call
	Name string
}

// CallsInProgress returns those of a chunk that AskForRun has brought. It is called from Run's emit.
func (c *Collector) CallsInProgress() []CallInProgress { return c.inProgress }

func (c *Collector) findCallsInProgress(now int64) {
	for _, p := range c.processes {
		for _, t := range p.slots {
			if t == nil || p.memory.Overwritten() {
				continue
			}
			if slot := *t.slot; t.isSound(&slot) {
				if call, isFound := t.callSoFar(&slot, now); isFound {
					c.raw.inProgress = append(c.raw.inProgress, call)
				}
			}
		}
	}
}

// isSound rules out a call that a scribbled slot could hold.
func (t *thread) isSound(slot *shared.ThreadSlot) bool {
	return t.plausible(slot.Call_start) && t.functions.knows(slot.Site.Callee) && slot.Site.Callee.Function != 0
}

func (t *thread) callSoFar(slot *shared.ThreadSlot, until int64) (call event.Call, isFound bool) {
	start := max(slot.Call_start, t.lastCall.End)
	if t.endedAt != 0 || !t.isInCall(slot) || start >= until {
		return event.Call{}, false
	}
	return event.Call{
		Start: start, End: until, Status: event.Unfinished, Thread: t.id, Stack: t.siteOfUnfinished(slot),
		Context: t.context, Device: t.device, Stream: slot.Stream, Handle: slot.Handle,
	}, true
}

func (n *namer) nameCallsInProgress(calls []event.Call) (named []CallInProgress) {
	for _, call := range calls {
		if m := n.meanings[call.Stack-1]; !m.skipped {
			call.Op, call.Stack = m.op, n.stackID(m, call.Thread, call.Start, call.End-call.Start)
			named = append(named, CallInProgress{call, m.call})
		}
	}
	return named
}
