package attribution

import "slices"

// poll is a run of not-ready answers for one handle, from one site.
type poll struct {
	wait
	handle  uint64
	answers int
}

func (e *Engine) applyPoll(t *thread, call *Call) {
	if len(t.polls) > 0 {
		e.closePolls(t, func(p *poll) bool { return call.Start-p.end > pollGap })
	}
	answer := wait{start: call.Start, end: call.End, thread: t, op: call.Op, status: call.Status, certain: true}
	handle := call.Handle
	if call.Op == OpStreamPoll {
		s := t.stream(call)
		handle, answer.stream, answer.context, answer.narrow, answer.wide = call.Stream, s, s.context, s.own(), s.ahead()
	} else {
		answer.context, answer.narrow = t.process.context(0, call), t.process.eventFrontier(call)
		answer.narrow.refresh()
	}
	answer.site = Key{Stack: call.Stack, Group: t.Group, Device: answer.context.device, Reason: Poll}

	i := slices.IndexFunc(t.polls, func(p *poll) bool { return p.handle == handle && p.op == call.Op && p.site.Stack == call.Stack })
	if i >= 0 {
		answer.start = t.polls[i].start
	}
	answer.chooseTarget(call.Status == Succeeded)
	if i < 0 {
		if call.Status == NotReady {
			t.polls = append(t.polls, &poll{answer, handle, 1})
		}
		return
	}
	run := t.polls[i]
	run.wait = answer
	if call.Status != NotReady {
		e.closePolls(t, func(p *poll) bool { return p == run })
		return
	}
	if run.answers++; run.answers >= pollAnswers && run.end-run.start >= pollPiece {
		e.waits = append(e.waits, new(run.wait))
		run.start = run.end
	}
}

func (e *Engine) closePolls(t *thread, isOver func(*poll) bool) {
	t.polls = slices.DeleteFunc(t.polls, func(p *poll) bool {
		if !isOver(p) {
			return false
		}
		if p.answers >= pollAnswers {
			e.waits = append(e.waits, &p.wait)
		}
		return true
	})
}
