package diagnosis

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/knowledge"
)

// This file finds the forward lines that made the work of a backward pass. A backward stack names
// its node, such as AddmmBackward0, and so the forward operator. Where several lines call that,
// its work is shared as their forward work is.

type autogradNames struct{ forward, backward knowledge.Pattern }

var autograd = sync.OnceValue(func() (names autogradNames) {
	for _, e := range knowledge.Table("roles") {
		if e.Kind == "autograd" {
			names = autogradNames{e.Pattern("forward"), e.Pattern("backward")}
		}
	}
	return names
})

// autogradStep is an operator, or the node that takes its gradient.
type autogradStep struct {
	operator   string // in lower case, with no underscores
	isBackward bool
}

func autogradStepOf(f *sites.Function) autogradStep {
	node := autograd().backward.Capture(f.Name)
	name := cmp.Or(node, autograd().forward.Capture(f.Name))
	return autogradStep{strings.ToLower(strings.ReplaceAll(name, "_", "")), node != ""}
}

// forwardLines is the stacks that called each operator.
type forwardLines struct {
	known      sites.Memo[autogradStep]
	byOperator table[string, tally[event.StackID]]
	origins    map[string][]origin
}

// origin is a forward stack, and its share of some backward work.
type origin struct {
	stack sites.Stack
	id    event.StackID
	share float64
}

func (o origin) of(whole time.Duration) time.Duration { return time.Duration(o.share * float64(whole)) }

// stepOf returns the node that a stack is in or, failing that, its outermost operator.
func (f *forwardLines) stepOf(stack sites.Stack) (found autogradStep) {
	for _, frame := range stack {
		if frame.IsPython() {
			break
		}
		if frame.Framework == "" {
			continue
		}
		if step := f.known.Of(frame.Function, autogradStepOf); step.operator != "" && !found.isBackward {
			found = step
		}
	}
	return found
}

func (a *analysis) addForwardLine(s *sample) {
	if step := a.forward.stepOf(s.stack); step.operator != "" && !step.isBackward && a.phaseOf(s.stack) != phaseOptimizer {
		a.forward.byOperator.at(step.operator).add(s.Stack, s.gpuTime)
	}
}

// originsOf returns the forward stacks of backward work, and nothing for other work or if they are not known.
func (a *analysis) originsOf(stack sites.Stack) []origin {
	f := &a.forward
	step := f.stepOf(stack)
	if !step.isBackward {
		return nil
	}
	if origins, isKnown := f.origins[step.operator]; isKnown {
		return origins
	}
	var origins []origin
	var sum time.Duration
	calls := f.byOperator.find(step.operator)
	for _, spent := range calls.values {
		sum += *spent
	}
	for i, id := range calls.keys {
		origins = append(origins, origin{a.stackOf(id), id, float64(*calls.values[i]) / float64(sum)})
	}
	if f.origins == nil {
		f.origins = map[string][]origin{}
	}
	f.origins[step.operator] = origins
	return origins
}

// addLaunchLine books GPU work at the line that launched it or, for a backward pass, made it.
func (a *analysis) addLaunchLine(s *sample) {
	origins := a.originsOf(s.stack)
	if len(origins) == 0 {
		line := a.launches.lines.at(a.launchSite(s))
		line.add(s.work, s.gpuTime, s.Launches)
		line.operators.add(s.called(), s.gpuTime)
	}
	for _, from := range origins {
		line, spent := a.launches.lines.at(from.stack.Site()), from.of(s.gpuTime)
		line.add(s.work, spent, int64(from.share*float64(s.Launches)+0.5))
		line.backward += spent
	}
}
