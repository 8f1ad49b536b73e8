package collect

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"gpublame/attribution/event"
)

// surrounding is what other threads add to a thread's stack.
type surrounding struct {
	ranges   *rangePath    // those of the whole process
	backward event.StackID // the site of the latest backward()
}

// moment is a change to a process's surrounding: to its backward site, if that is set.
type moment struct {
	surrounding
	process event.ProcessID
	time    int64
}

// surroundings remembers each process's recent moments, whole and in order.
type surroundings struct {
	processOf []event.ProcessID // by ThreadID-1
	histories map[event.ProcessID][]moment
}

func newSurroundings() surroundings {
	return surroundings{histories: map[event.ProcessID][]moment{}}
}

func (s *surroundings) update(batch *event.Batch, moments []moment) {
	for _, thread := range batch.Threads {
		s.processOf = append(s.processOf, thread.Process)
	}
	// A call is looked up when it ends, by its start.
	const remembered = 4096
	for process, history := range s.histories {
		if len(history) > 2*remembered {
			s.histories[process] = slices.Delete(history, 0, len(history)-remembered)
		}
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return cmp.Compare(a.time, b.time) })
	for _, next := range moments {
		history := s.histories[next.process]
		var last moment
		if len(history) > 0 {
			last = history[len(history)-1]
		}
		if next.backward != 0 {
			next.ranges = last.ranges
		} else {
			next.backward = last.backward
		}
		next.time = max(next.time, last.time)
		s.histories[next.process] = append(history, next)
	}
}

// forgetEnded is called once a batch's events have been looked up.
func (s *surroundings) forgetEnded(batch *event.Batch) {
	for _, change := range batch.Coverage {
		if change.Coverage == event.Ended {
			delete(s.histories, change.Process)
		}
	}
}

func (s *surroundings) at(thread event.ThreadID, time int64) surrounding {
	if len(s.histories) == 0 {
		return surrounding{}
	}
	history := s.histories[s.processOf[thread-1]]
	if n := sort.Search(len(history), func(i int) bool { return history[i].time > time }); n > 0 {
		return history[n-1].surrounding
	}
	return surrounding{}
}

// stackID returns the whole stack of a thread that was at a site for some time.
func (n *namer) stackID(m *meaning, thread event.ThreadID, time, length int64) event.StackID {
	around := n.surroundings.at(thread, time)
	if m.inBackward == 0 {
		around.backward = 0
	}
	isSame := (m.id != 0 || m.foldedKey != "") && m.around == around
	if isSame && m.foldedKey == "" {
		return m.id
	}
	if !isSame {
		m.around, m.id, m.foldedKey = around, 0, stackKey(n.wholeStack(m, around))
	}
	if id := n.stacks[m.foldedKey]; id != 0 {
		m.id, m.foldedKey = id, ""
		return id
	}
	if m.isRunning || n.stackBudget.grant(m.foldedKey, length) {
		m.id, m.foldedKey = number(n.stacks, m.foldedKey, &n.catalog.Stacks, n.wholeStack(m, around)), ""
		return m.id
	}
	if id := n.lendToStack(m); id != 0 {
		return id
	}
	if m.id == 0 {
		m.id = n.foldCallers(m)
	}
	n.overflow.foldedStacks.Add(1)
	return m.id
}

func (n *namer) wholeStack(m *meaning, around surrounding) event.Stack {
	stack := m.stack
	if around.backward != 0 {
		caller := n.meanings[around.backward-1].stack
		stack = event.Stack{
			Locations: slices.Concat(stack.Locations[:m.inBackward], caller.Locations),
			Ranges:    slices.Concat(caller.Ranges, stack.Ranges),
			Truncated: caller.Truncated,
		}
	}
	stack.Ranges = slices.Concat(around.ranges.names(), stack.Ranges)
	return stack
}

func stackKey(stack event.Stack) string {
	var key []byte
	for _, location := range stack.Locations {
		key = binary.AppendUvarint(key, uint64(location))
	}
	key = append(key, 0)
	if stack.Truncated {
		key = append(key, 0)
	}
	return string(key) + strings.Join(stack.Ranges, "\x00")
}

// framesOfBackward counts the inner frames of a stack on one of PyTorch's
// autograd threads. It is 0 on other threads, and on one that has no task.
func (n *namer) framesOfBackward(stack event.Stack, named []*namedFrame, s site) int {
	hasTask := s.callee.Function != 0
	for _, at := range named {
		symbol, inAutograd := strings.CutPrefix(at.symbol(), "_ZN5torch8autograd")
		hasTask = hasTask || inAutograd && strings.Contains(symbol, "Engine17evaluate_function")
		if inAutograd && hasTask && strings.Contains(symbol, "Engine11thread_init") {
			return max(slices.Index(stack.Locations, n.location(at, s)), 0)
		}
	}
	return 0
}
