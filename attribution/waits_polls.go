package attribution

import "gpublame/attribution/event"

// pollKey is what the answers of one poll have in common.
type pollKey struct {
	handle uint64
	stack  event.StackID
	op     event.Op
}

// poll is a run of not-ready answers for one handle, from one site.
type poll struct {
	key           pollKey
	piece         *wait // the one that further answers extend
	answers       int
	interruptions uint64  // its thread's, when it began
	pastime       pastime // its thread's, at the latest answer
	isOver        bool
}

// mayContinue says whether a call that starts at this time or later can be
// another answer of the poll.
func (p *poll) mayContinue(time int64) bool {
	return p != nil && !p.isOver && p.interruptions == p.piece.thread.interruptions && time-p.piece.end <= sleepingPollGap
}

func (m *streamModel) applyPoll(t *thread, call *event.Call, s *stream) {
	key := pollKey{call.Handle, call.Stack, call.Op}
	if s != nil {
		key.handle = call.Stream
	}
	run := t.polls[key]
	continues, slept := run.mayContinue(call.Start), false
	if continues && call.Start-run.piece.end > pollGap {
		slept = m.onlySlept(run)
		continues = slept
	}
	if !continues {
		if run != nil {
			run.isOver = true
		}
		answer := m.describeWait(new(wait), t, call, s, event.Poll)
		// Even a glance can show that untimed work is over.
		if m.chooseTarget(answer, call); call.Status == event.NotReady {
			run = &poll{key: key, answers: 1, interruptions: t.interruptions, pastime: t.pastime}
			run.begin(*answer)
		}
		return
	}

	w := run.piece
	earlier, asked := w.target, w.end
	w.end, w.stream, w.blocked, run.pastime = call.End, s, w.blocked || slept, t.pastime
	// By the last answer, the untimed work that the others saw may be over.
	if m.chooseTarget(w, call); earlier.isUntimed() && earlier.end > w.target.end {
		w.target = earlier
	}
	if run.isOver = call.Status != event.NotReady; run.isOver {
		if w.blocked {
			m.noteWaitEnded(w, call.Start)
		}
		// What the thread overslept is host time, and no delay of the driver's.
		if slept && w.target.isTimed() {
			w.end = min(w.end, max(asked, w.target.end))
		}
		return
	}
	run.answers++
	if w.blocked = w.blocked || run.answers >= pollAnswers; w.blocked && w.end-w.start >= pollPiece {
		next := *w
		next.start, w.poll = w.end, nil
		run.begin(next)
	}
}

// begin queues the poll's next piece.
func (p *poll) begin(piece wait) {
	t := piece.thread
	if t.polls == nil {
		t.polls = map[pollKey]*poll{}
	}
	piece.poll = p
	p.piece, t.polls[p.key] = &piece, p
	t.waits = append(t.waits, p.piece)
	t.addWaitMoment(p.piece)
}

// endPoll forgets the poll whose last piece this is.
func (t *thread) endPoll(piece *wait) {
	if t.polls[piece.poll.key] == piece.poll {
		delete(t.polls, piece.poll.key)
	}
}
