package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/run"
)

// sample is a row of the run, with its names looked up.
type sample struct {
	*run.Row
	thread thread
	work   string // the GPU work that its leaf names, or else the leaf's frame
	counts bool   // it is in the part of the run that the verdict is about

	wait, cause, gain, idle, gpuTime, hostTime time.Duration

	// Of its Stack:
	stack     sites.Stack // above the call; valid until the next sample is read
	call      string      // the CUDA call, if it ends in one
	site      sites.Site
	operators []string
	isNoted   bool // it is among the stacks that launch or sync
}

func (s *sample) isLaunchOrSync() bool { return s.Launches > 0 || s.Syncs > 0 || s.gpuTime > 0 }

func (s *sample) isOfGPU() bool {
	return s.isLaunchOrSync() || s.wait > 0 || s.cause > 0 || s.gain > 0 || s.idle > 0 || s.Gaps > 0
}

// called is what the line called: a function of a native extension, or else its outermost operator.
func (s *sample) called() string { return cmp.Or(s.stack.Extension(), outermost(s.operators)) }

// thread stands for the threads that share their labels.
type thread event.Group

// eachValue visits every sample, with its values and labels but not its stack.
func (a *analysis) eachValue(visit func(*sample)) {
	a.eachSample(func(s *sample) bool {
		visit(s)
		return false
	}, nil)
}

// eachSample visits the samples that are wanted, going by their values and labels.
func (a *analysis) eachSample(wanted func(*sample) bool, visit func(*sample)) {
	var s sample
	var named event.StackID
	for i := range a.run.Rows {
		row := &a.run.Rows[i]
		s.Row, s.thread, s.counts = row, thread(a.run.Group(row.Group)), !a.gpus.repeats || row.Phase == attribution.Repeating
		s.work = row.Leaf.Name(event.Entry(a.run.Catalog.Kernels, row.Leaf.Kernel).Name)
		s.wait, s.cause, s.gain = time.Duration(row.Wait), time.Duration(row.WaitCause), time.Duration(row.Gain)
		s.idle, s.gpuTime, s.hostTime = time.Duration(row.GPUIdle), time.Duration(row.GPUTime), time.Duration(row.HostTime)
		if !wanted(&s) {
			continue
		}
		if row.Stack != named {
			s.stack, s.call = a.finder.Append(s.stack[:0], row.Stack)
			s.site, s.operators, s.isNoted, named = s.stack.Site(), s.stack.Operators(), false, row.Stack
		}
		s.gain = a.job.gainOf(&s)
		visit(&s)
	}
}

func (a *analysis) stackOf(id event.StackID) sites.Stack {
	stack, _ := a.finder.Append(nil, id)
	return stack
}

// launchSite is where work was launched or, for a graph node, captured.
func (a *analysis) launchSite(s *sample) sites.Site {
	if captured := a.stackOf(s.Captured); slices.ContainsFunc(captured, sites.Frame.IsUsers) {
		return captured.Site()
	}
	return s.site
}
