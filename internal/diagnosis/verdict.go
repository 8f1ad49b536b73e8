package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"gpublame/pprofout"
)

// gpus is the mean of the devices in use.
type gpus struct {
	devices []Device
	inUse   map[string]bool // by label
	count   time.Duration
	repeats bool

	busy, idle                   time.Duration // in the part that the verdict is about
	rest, unknown, before, after time.Duration
}

// gpusInUse leaves out a device that was only touched, whose idleness means nothing.
func gpusInUse(all []pprofout.DeviceTime) gpus {
	timed := slices.DeleteFunc(slices.Clone(all), func(d pprofout.DeviceTime) bool { return !d.Timed })
	g := gpus{devices: []Device{}, inUse: map[string]bool{}}
	g.repeats = slices.ContainsFunc(timed, func(d pprofout.DeviceTime) bool { return d.RepeatingBusy > 0 })
	counted := func(d pprofout.DeviceTime) (busy, idle time.Duration) {
		if g.repeats {
			return d.RepeatingBusy, d.RepeatingIdle
		}
		return d.Busy, d.Idle
	}
	var busiest time.Duration
	for _, d := range timed {
		busy, _ := counted(d)
		busiest = max(busiest, busy)
	}
	for _, d := range timed {
		busy, idle := counted(d)
		inUse := busy > busiest/pprofout.Touched
		g.devices = append(g.devices, Device{Label: d.Label, Name: d.Name, InUse: inUse, Busy: d.Busy, Idle: d.Idle})
		if inUse {
			g.inUse[d.Label] = true
			g.count++
			g.busy, g.idle, g.rest = g.busy+busy, g.idle+idle, g.rest+d.Busy+d.Idle-busy-idle
			g.unknown, g.before, g.after = g.unknown+d.Unknown, g.before+d.Before, g.after+d.After
		}
	}
	for _, sum := range []*time.Duration{&g.busy, &g.idle, &g.rest, &g.unknown, &g.before, &g.after} {
		*sum = g.mean(*sum)
	}
	return g
}

func (g *gpus) mean(sum time.Duration) time.Duration { return sum / max(g.count, 1) }

func (g *gpus) ran(s *sample) bool {
	label := s.label(pprofout.LabelGPU)
	return label == "" || g.inUse[label]
}

func (a *analysis) verdict() (Verdict, Breakdown) {
	g := &a.gpus
	if g.count == 0 {
		return Verdict{Bound: BoundUnknown}, Breakdown{}
	}
	t := Breakdown{Before: g.before, After: g.after, Unknown: g.unknown, Pauses: min(g.mean(a.idle.paused), g.rest)}
	t.OneOff = g.rest - t.Pauses
	t.OutsideWindow = max(a.totals.Wall-g.before-g.busy-g.idle-g.rest-g.unknown-g.after, 0)
	// A collective that runs beside other kernels holds nothing up.
	t.Collectives = min(g.mean(a.launches.collectives), max(g.busy-g.mean(a.launches.compute), 0))
	t.Compute = g.busy - t.Collectives
	// The profile does not say which gaps a gain would close, so all shrink alike.
	gain := a.waits.runTime(a.waits.gain)
	t.IdleSyncs = min(gain, g.idle)
	t.IdleLaunches = Fraction(g.idle-t.IdleSyncs, a.idle.groups.find(idleKey{pattern: patternLaunches}).idle, a.idle.all)
	t.IdleHost = g.idle - t.IdleSyncs - t.IdleLaunches
	return Verdict{Bound: t.bound(), Repeats: g.repeats, GPUs: int(g.count), Busy: g.busy, Idle: g.idle, Gain: gain}, t
}

func (t Breakdown) idle() time.Duration { return t.IdleSyncs + t.IdleLaunches + t.IdleHost }

func (t Breakdown) bound() Bound {
	idle := t.idle()
	span := t.Compute + t.Collectives + idle
	switch {
	case t.Collectives > idle && t.Collectives >= Fraction(span, collectivesBound, 100):
		return BoundByCollectives
	case idle == 0 || idle < Fraction(span, IdleBound, 100):
		return BoundByGPU
	case t.IdleSyncs >= max(t.IdleLaunches, t.IdleHost):
		return BoundBySyncs
	case t.IdleLaunches >= t.IdleHost:
		return BoundByLaunches
	}
	return BoundByHost
}

// boundWithout returns the verdict if some time of the host's had not been
// spent, and all of it had been idle time of the kind that decided the verdict.
func (t Breakdown) boundWithout(cost time.Duration) Bound {
	kinds := []*time.Duration{&t.IdleSyncs, &t.IdleLaunches, &t.IdleHost}
	sortBy(kinds, func(idle *time.Duration) time.Duration { return *idle })
	for _, idle := range kinds {
		taken := min(cost, *idle)
		*idle, cost = *idle-taken, cost-taken
	}
	return t.bound()
}

// Headline is the verdict as a report shows it.
func (b Bound) Headline() string {
	return cmp.Or(map[Bound]string{
		BoundByGPU: "GPU-BOUND", BoundByCollectives: "COLLECTIVE-BOUND", BoundByHost: "HOST-BOUND",
		BoundByLaunches: "LAUNCH-BOUND", BoundBySyncs: "SYNC-BOUND",
	}[b], "NO VERDICT")
}

// IsGPUWork reports whether the run is bound by what the GPU runs, not by what feeds it.
func (b Bound) IsGPUWork() bool { return b == BoundByGPU || b == BoundByCollectives }
