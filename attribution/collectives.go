package attribution

import (
	"cmp"
	"maps"
	"slices"

	"gpublame/attribution/collective"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
)

// This file keeps a log of each rank's collectives, and of what it did before each.

// So many processes get a log. Those of a node's ranks come first.
const mostLogs = 256

// FindCollectives makes the engine tell collectives from other work, with those of some more
// names. The catalog must have the names of each batch before it is added. It must be called before Add.
func (e *Engine) FindCollectives(catalog *event.Catalog, also []string) {
	e.logs.keys.Catalog, e.logs.workKinds = catalog, workKinds{collective.NewKinds(catalog, also), catalog}
}

// workKinds knows no collective until it has a catalog.
type workKinds struct {
	*collective.Kinds
	catalog *event.Catalog
}

func (k *workKinds) of(origin *row) collective.Kind {
	if origin.kind == collective.OnHost {
		if origin.kind = collective.Compute; k.Kinds != nil && origin.Leaf.Kind == event.GPUWork {
			origin.kind = k.Of(origin.Leaf, cmp.Or(origin.Captured, origin.Stack))
		}
	}
	return origin.kind
}

func (k *workKinds) isCollective(origin *row) bool { return k.of(origin) == collective.Collective }

// collectiveLogs takes work in the order of its starts on each device, and samples somewhat sooner.
type collectiveLogs struct {
	workKinds
	keys        collective.Keys
	areUnwanted bool
	byProcess   map[event.ProcessID][]*rankLog
	all         []*rankLog
	recent      []processSample // for logs that are yet to begin
}

type processSample struct {
	event.Sample
	process event.ProcessID
}

// rankLog is that of one process on one device.
type rankLog struct {
	*collective.Logger
	group      event.GroupID
	device     event.DeviceID
	activities map[*row]uint16
	onHost     map[event.StackID]uint16

	main      event.ThreadID // the first to launch
	lastStack event.StackID  // of that thread
	samples   []event.Sample // that may fall in the next gap, in order
	gap       map[hostStack]int64

	stuck      *stuckWork
	launched   int64                    // the latest collective that has times
	launchedBy map[event.StackID]string // the collective that a stack has launched before
}

// stuckWork is the first collective that has no times, since the last that has.
type stuckWork struct {
	collective.Stuck
	*work
}

// mayRunAt is false once a sync or later work has shown that only its record was lost.
func (s *stuckWork) mayRunAt(time int64) bool {
	return s != nil && s.Since <= time && s.overBy() >= min(time, s.thread.process.end)
}

type hostStack struct {
	thread event.ThreadID
	stack  event.StackID
}

// logOf returns nil for a process that has no rank and has run no collective.
func (l *collectiveLogs) logOf(w *work, isCollective bool) *rankLog {
	for _, log := range l.byProcess[w.process] {
		if log.device == w.origin.Device {
			return log
		}
	}
	if l.Kinds == nil || w.thread == nil || len(l.all) == mostLogs {
		return nil
	}
	hasRank := event.Entry(l.catalog.Groups, w.origin.Group).Rank != ""
	if !hasRank && !isCollective {
		return nil
	}
	log := &rankLog{
		Logger: collective.NewLogger(hasRank), group: w.origin.Group, device: w.origin.Device, main: w.thread.ID,
		activities: map[*row]uint16{}, onHost: map[event.StackID]uint16{}, gap: map[hostStack]int64{},
		launchedBy: map[event.StackID]string{},
	}
	for i := range l.recent {
		if sample := &l.recent[i]; sample.process == w.process && sample.Time >= w.start {
			log.addSample(&sample.Sample)
		}
	}
	if l.byProcess == nil {
		l.byProcess = map[event.ProcessID][]*rankLog{}
	}
	l.byProcess[w.process], l.all = append(l.byProcess[w.process], log), append(l.all, log)
	return log
}

func (l *collectiveLogs) addWork(w *work) {
	if l.areUnwanted {
		return
	}
	if !w.timed {
		l.addUnfinished(w)
		return
	}
	kind := l.of(w.origin)
	log := l.logOf(w, kind == collective.Collective)
	if log == nil {
		return
	}
	if len(log.samples)+len(log.gap) > 0 {
		l.explainGap(log, w)
	}
	activity, isKnown := log.activities[w.origin]
	if !isKnown {
		// A kernel's site matters only where it tells one communicator from another.
		a := collective.Activity{Kernel: l.Name(w.origin.Leaf), Kind: kind}
		if kind == collective.Collective {
			a.Stack = l.keys.Of(cmp.Or(w.origin.Captured, w.origin.Stack))
			log.launchedBy[w.origin.Stack] = a.Kernel
		}
		activity = log.Activity(a)
		log.activities[w.origin] = activity
	}
	start := w.start
	if kind == collective.Collective {
		start = min(start, max(w.joined(), log.BusyUntil()))
	}
	log.AddWork(activity, start, w.end)
	if kind == collective.Collective {
		if log.launched = max(log.launched, w.launched); log.stuck != nil && log.stuck.Since < w.launched {
			log.stuck = nil // its record was only lost
		}
	}
}

// joined is when a collective began. One on the copy engines first has its stream wait for the other ranks.
func (w *work) joined() int64 {
	if wait := w.pred.work; w.pred.isUntimed() && wait.origin.Leaf.Kind == event.StreamOperation && w.origin.Leaf.Work != event.KernelWork {
		return min(max(wait.returned, wait.pred.end), w.start)
	}
	return w.start
}

func (l *collectiveLogs) addUnfinished(w *work) {
	if l.Kinds == nil || w.origin.Leaf.Kind != event.Unknown || w.thread == nil {
		return
	}
	if name := l.unfinishedCollective(w); name != "" {
		if log := l.logOf(w, true); log != nil && w.launched > log.launched && !log.stuck.mayRunAt(w.launched) {
			log.stuck = &stuckWork{collective.Stuck{Kernel: name, Since: w.launched}, w}
		}
	}
}

// unfinishedCollective is "" for other work. While CUPTI is timing, only a record names a
// kernel, and one that hangs may have none. Its stack then tells what it was.
func (l *collectiveLogs) unfinishedCollective(w *work) string {
	if leaf := (event.Leaf{Kind: event.GPUWork, Kernel: w.unfinished}); w.unfinished != 0 {
		if l.Of(leaf, w.origin.Stack) != collective.Collective {
			return ""
		}
		return l.Name(leaf)
	}
	if log := l.logOf(w, false); log != nil && log.launchedBy[w.origin.Stack] != "" {
		return log.launchedBy[w.origin.Stack]
	}
	return l.CallIn(w.origin.Stack)
}

// addSample takes one that fell in no wait.
func (l *collectiveLogs) addSample(t *thread, sample *event.Sample) {
	if t.firstCall > sample.Time || l.Kinds == nil {
		return
	}
	l.recent = append(l.recent, processSample{*sample, t.Process})
	for _, log := range l.byProcess[t.Process] {
		log.addSample(sample)
	}
}

func (log *rankLog) addSample(sample *event.Sample) {
	if log.samples = append(log.samples, *sample); sample.Thread == log.main {
		log.lastStack = sample.Stack
	}
}

// sumUntil sums up the samples before a time, by which no more work has started.
func (log *rankLog) sumUntil(time int64) {
	n := 0
	for ; n < len(log.samples) && log.samples[n].Time < time; n++ {
		if sample := &log.samples[n]; sample.Time > log.BusyUntil() {
			key := hostStack{sample.Thread, sample.Stack}
			log.gap[key] = addCapped(log.gap[key], sample.Weight)
		}
	}
	log.samples = log.samples[n:]
}

// forgetBefore keeps memory flat while a rank idles.
func (l *collectiveLogs) forgetBefore(time int64) {
	l.recent = slices.DeleteFunc(l.recent, func(sample processSample) bool { return sample.Time < time })
	for _, log := range l.all {
		log.sumUntil(time)
	}
}

// explainGap goes by the thread that ended the gap.
func (l *collectiveLogs) explainGap(log *rankLog, w *work) {
	if log.sumUntil(w.start); len(log.gap) == 0 {
		return
	}
	for _, key := range slices.SortedFunc(maps.Keys(log.gap), func(a, b hostStack) int { return cmp.Compare(a.stack, b.stack) }) {
		if w.thread == nil || key.thread != w.thread.ID {
			continue
		}
		activity, isKnown := log.onHost[key.stack]
		if !isKnown {
			activity = log.Activity(collective.Activity{Stack: l.keys.Of(key.stack)})
			log.onHost[key.stack] = activity
		}
		log.AddSample(activity, log.gap[key])
	}
	clear(log.gap)
}

// addAlone books how much longer the work keeps its device busy than computing. Work that starts
// beside a collective takes back what that was given, so the rows add up to the time of collectives alone.
func (g *gapBlamer) addAlone(d *device, w *work) {
	from, to, sign := max(w.start, d.reached), w.end, int64(1)
	if g.logs.isCollective(w.origin) {
		d.collectiveUntil = max(d.collectiveUntil, w.end)
	} else {
		from, to, sign = max(w.start, d.computedUntil), min(w.end, d.collectiveUntil), -1
		d.computedUntil = max(d.computedUntil, w.end)
	}
	for from, to := range g.books.boundaries.split(from, to) {
		g.books.rowAt(w.origin, from).alone += sign * (to - from)
	}
}

// settleCollectives gives a blame its logs.
func (e *Engine) settleCollectives(blame *Blame, booked *Period, during loops.During) {
	until := int64(forever)
	if last := e.books.boundaries.last; last > booked.start && booked != e.periods.whole {
		until = last
	}
	// A collective that began before the loop waited for the other ranks to start up.
	blame.Logs = e.logs.between(booked.start, until, func(start int64) bool { return during.GPU == nil || during.GPU.Overlap(start, start) })
}

// between returns the logs of a period, and changes nothing.
func (l *collectiveLogs) between(from, to int64, repeats func(start int64) bool) (logs []collective.Log) {
	for _, of := range l.all {
		log := of.Log(from, to, repeats)
		if of.stuck.mayRunAt(to) {
			stuck := of.stuck.Stuck
			log.Stuck = &stuck
		}
		log.Rank, log.Device = event.Entry(l.catalog.Groups, of.group).Rank, event.Entry(l.catalog.Devices, of.device).Label
		log.Last = l.keys.Of(of.lastStack)
		logs = append(logs, log)
	}
	slices.SortStableFunc(logs, func(a, b collective.Log) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Device, b.Device))
	})
	return logs
}
