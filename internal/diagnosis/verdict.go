package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run"
)

// gpus is the mean of the devices in use.
type gpus struct {
	devices []Device
	inUse   []bool // by DeviceID
	count   time.Duration
	repeats bool

	busy, idle, collectives      time.Duration // in the part that the verdict is about
	rest, unknown, before, after time.Duration
	slowed, slowedInLoops        time.Duration // by the recorder, and in none of the above
	unexplained                  time.Duration // a share of unknown
}

// gpusInUse leaves out a device that was only touched, whose idleness means nothing.
func gpusInUse(all []run.DeviceTime) gpus {
	timed := slices.DeleteFunc(slices.Clone(all), func(d run.DeviceTime) bool { return !d.Timed })
	g := gpus{devices: []Device{}, inUse: make([]bool, len(all)+1)}
	g.repeats = slices.ContainsFunc(timed, func(d run.DeviceTime) bool { return d.RepeatingBusy > 0 })
	counted := func(d run.DeviceTime) (busy, idle, collectives time.Duration) {
		if g.repeats {
			return d.RepeatingBusy, d.RepeatingIdle, d.RepeatingCollectives
		}
		return d.Busy, d.Idle, d.Collectives
	}
	var busiest time.Duration
	for _, d := range timed {
		busy, _, _ := counted(d)
		busiest = max(busiest, busy)
	}
	for i, d := range all {
		if !d.Timed {
			continue
		}
		busy, idle, collectives := counted(d)
		inUse := busy > busiest/run.Touched
		g.devices = append(g.devices, Device{Label: d.Label, Name: d.Name, InUse: inUse})
		if inUse {
			g.inUse[i+1] = true
			g.count++
			g.slowed, g.slowedInLoops = g.slowed+d.Slowed, g.slowedInLoops+d.RepeatingSlowed
			g.unexplained += d.Unexplained
			g.collectives += collectives
			g.busy, g.idle, g.rest = g.busy+busy, g.idle+idle, g.rest+d.Busy+d.Idle-busy-idle
			g.unknown, g.before, g.after = g.unknown+d.Unknown, g.before+d.Before, g.after+d.After
		}
	}
	for _, sum := range []*time.Duration{&g.busy, &g.idle, &g.collectives, &g.rest, &g.unknown, &g.unexplained, &g.before, &g.after, &g.slowed, &g.slowedInLoops} {
		*sum = g.mean(*sum)
	}
	return g
}

func (g *gpus) mean(sum time.Duration) time.Duration { return sum / max(g.count, 1) }

func (g *gpus) has(device event.DeviceID) bool { return device == 0 || g.inUse[device] }

func (a *analysis) verdict() (Verdict, Breakdown) {
	g := &a.gpus
	if g.count == 0 {
		return Verdict{Bound: BoundUnknown}, Breakdown{}
	}
	t := Breakdown{Before: g.before, After: g.after, Unknown: g.unknown, Recorder: g.slowed, Pauses: min(g.mean(a.idle.paused), g.rest)}
	t.OneOff = g.rest - t.Pauses
	t.OutsideWindow = max(a.run.Wall-g.before-g.busy-g.idle-g.rest-g.unknown-g.slowed-g.after, 0)
	// A collective that runs beside other kernels holds nothing up. The sums give a lower bound for
	// those that the run does not know of: any in a released profile, and those that were learnt.
	t.Collectives = max(min(g.collectives, g.busy), min(g.mean(a.launches.collectives), max(g.busy-g.mean(a.launches.compute), 0)))
	t.Compute = g.busy - t.Collectives
	v := Verdict{Repeats: g.repeats, GPUs: int(g.count), Busy: g.busy, Idle: g.idle, Gain: a.withinLoop(a.runTime(a.waits.gain))}
	t.IdleOtherGPUs = Fraction(v.Idle, a.idle.causes.find(idleKey{pattern: patternOtherGPU}), a.idle.all)
	t.divideIdle(v.Idle, v.Gain, a.idle.stalls, a.idle.causes.find(idleKey{pattern: patternLaunches}), a.idle.all)
	t.Unexplained = g.unexplained
	v.Bound, v.Doubt = t.bound(), a.doubt.Doubt
	if v.Doubt != "" {
		v.Bound = BoundUnknown
	}
	if v.Doubt == UnexplainedTime {
		v.Unexplained = a.doubt.time
	}
	return v, t
}

// divideIdle takes how much of all idle time lay between launches. Stalls are the host's. A run does
// not say which of the other gaps a gain would close, so all shrink alike.
func (t *Breakdown) divideIdle(idle, gain, stalls, launches, all time.Duration) {
	usual := max(idle-stalls, 0)
	t.IdleSyncs = min(gain, usual)
	left := usual - t.IdleSyncs
	t.IdleLaunches, t.IdleOtherGPUs = min(left, Fraction(left, launches, all-Fraction(all, stalls, idle))), Fraction(t.IdleOtherGPUs, left, usual)
	t.IdleHost = max(idle-t.IdleSyncs-t.IdleLaunches-t.IdleOtherGPUs, 0)
}

// Covers reports whether a row is of the part of the run, and of a GPU, that the verdict is about.
func (r *Report) Covers(key attribution.Key) bool {
	return (!r.Verdict.Repeats || key.Phase == attribution.Repeating) && r.gpus.has(key.Device)
}

// BoundAfter is the verdict on a changed run. Its times are those of changed, and the host code
// to blame for its idle time takes less by hostSaved, summed over the GPUs.
func (r *Report) BoundAfter(changed Verdict, hostSaved time.Duration) Bound {
	t := Breakdown{Collectives: Fraction(r.Time.Collectives, changed.Busy, r.Verdict.Busy)}
	t.IdleOtherGPUs = min(r.Time.IdleOtherGPUs, changed.Idle)
	t.Compute = changed.Busy - t.Collectives
	stalls := min(max(r.stalls-hostSaved, 0), changed.Idle)
	t.divideIdle(changed.Idle, changed.Gain, stalls, r.launchIdle, max(r.launchIdle, r.allIdle-hostSaved))
	return t.bound()
}

func (t Breakdown) idle() time.Duration {
	return t.IdleSyncs + t.IdleLaunches + t.IdleHost + t.IdleOtherGPUs
}

func (t Breakdown) bound() Bound {
	// While one GPU waits for another, that is the limit.
	idle, span := t.idle()-t.IdleOtherGPUs, t.Compute+t.Collectives+t.idle()
	switch {
	case t.Collectives > idle && t.Collectives >= Fraction(span, collectivesBound, 100):
		return BoundByCollectives
	case idle == 0 || idle < Fraction(span, idleBound, 100):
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

// measured returns the devices as they were recorded: with the recorder's cost, and with all the time
// in which none of the run's work ran as idle, explained or not.
func (g *gpus) measured(recorded []run.DeviceTime) []Device {
	devices := slices.Clone(g.devices)
	for i, d := range slices.DeleteFunc(slices.Clone(recorded), func(d run.DeviceTime) bool { return !d.Timed }) {
		devices[i].Busy, devices[i].Idle = d.Busy, d.Idle+d.Unexplained
	}
	return devices
}
