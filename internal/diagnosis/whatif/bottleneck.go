package whatif

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/collective"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
)

const mostShares = 3

// Bottleneck is what bounds the loop after a change.
type Bottleneck struct {
	Bound diagnosis.Bound `json:"bound"`
	// The kernels that run longest, the waits that should go too, or the host code
	// that leaves the GPU idle.
	Names []string      `json:"names"`
	Saves time.Duration `json:"saves_ns"` // by removing those waits as well
}

// after returns what is left of a time at some speed-up, or with 0 at none.
func after(recorded int64, factor float64) time.Duration {
	return time.Duration(float64(recorded) / cmp.Or(factor, 1))
}

// hostFactor returns the speed-up of the code that a gap is blamed on.
func (p *predictor) hostFactor(row *attribution.Row) float64 {
	return cmp.Or(p.change.Host[row.Stack], p.change.Host[row.Meanwhile])
}

// loop estimates how the mean GPU would spend the loop, if the run took less time by saved.
func (p *predictor) loop(removed stackSet, saved time.Duration) Loop {
	var ran, wouldRun, changed, changedInLoop, hostIdle time.Duration
	for i := range p.rows {
		row := &p.rows[i]
		affected := (time.Duration(row.GPUIdle) - after(row.GPUIdle, p.hostFactor(row))).Abs()
		// On a GPU that ranks share, one's host code leaves no gap while another waits in a collective.
		if p.spansRanks {
			affected = max(affected, (time.Duration(row.HostTime) - after(row.HostTime, p.hostFactor(row))).Abs())
		}
		if removed[row.Stack] {
			affected += time.Duration(row.Wait + row.Gain)
		}
		if changed += affected; p.report.Covers(row.Key) {
			changedInLoop, hostIdle = changedInLoop+affected, hostIdle+time.Duration(row.GPUIdle)-after(row.GPUIdle, p.hostFactor(row))
			ran, wouldRun = ran+time.Duration(row.GPUTime), wouldRun+after(row.GPUTime, p.change.Kernels[row.Leaf.Kernel])
		}
	}
	loop := p.recorded.loop()
	busy := loop.Busy
	if ran != wouldRun {
		busy = diagnosis.Fraction(busy, wouldRun, ran)
	}
	// Faster kernels open gaps in the loop. Other changes may close gaps outside it.
	closed := saved - (loop.Busy - busy)
	if closed > 0 || ran == wouldRun {
		closed = diagnosis.Fraction(closed, changedInLoop, changed)
	}
	// What the gaps do not give, the ranks no longer wait in collectives.
	if p.spansRanks {
		fromGaps := loop.Idle
		if len(removed) == 0 {
			fromGaps = min(fromGaps, hostIdle/time.Duration(p.report.Verdict.GPUs))
		}
		if ran != wouldRun && changed == 0 {
			closed = saved - (loop.Busy - busy)
		}
		p.unwaited = min(max(closed-fromGaps, 0), p.report.Time.Collectives, busy)
	}
	return Loop{busy - p.unwaited, max(0, loop.Idle-closed+p.unwaited)}
}

func (p *predictor) bottleneck(loop Loop, s *search, saved time.Duration) (Bottleneck, error) {
	changed := diagnosis.Verdict{Busy: loop.Busy, Idle: loop.Idle, Gain: s.most - saved}
	if len(p.change.Kernels)+len(p.change.Host) == 0 {
		// What is left of the report's own figure, so that an unchanged run keeps its verdict.
		changed.Gain = p.report.Verdict.Gain - diagnosis.Fraction(p.report.Verdict.Gain, saved, s.most)
	}
	var hostSaved time.Duration
	for i := range p.rows {
		if row := &p.rows[i]; p.report.Covers(row.Key) {
			hostSaved += time.Duration(row.GPUIdle) - after(row.GPUIdle, p.hostFactor(row))
		}
	}
	left := *p.report
	left.Time.Collectives, left.Verdict.Busy = left.Time.Collectives-p.unwaited, left.Verdict.Busy-p.unwaited
	bound, kinds := left.BoundAfter(changed, hostSaved), collective.NewKinds(p.catalog, p.learnt())
	if bound.IsGPUWork() {
		return Bottleneck{Bound: bound, Names: p.largest(func(row *attribution.Row) (string, time.Duration) {
			ran := after(row.GPUTime, p.change.Kernels[row.Leaf.Kernel])
			if p.unwaited > 0 && ran > 0 && kinds.Of(row.Leaf, row.Stack) == collective.Collective {
				ran = diagnosis.Fraction(ran, left.Time.Collectives, p.report.Time.Collectives)
			}
			return p.kernelNames[row.Leaf.Kernel], ran
		})}, nil
	}
	if bound == diagnosis.BoundBySyncs {
		stacks, most, err := s.finish()
		next := Bottleneck{Bound: diagnosis.BoundBySyncs, Saves: most - saved, Names: []string{}}
		maps.DeleteFunc(stacks, func(id event.StackID, _ bool) bool { return s.removed[id] })
		for _, wait := range p.describe(stacks) {
			next.Names = append(next.Names, wait.Name)
		}
		return next, err
	}
	return Bottleneck{Bound: bound, Names: p.largest(func(row *attribution.Row) (string, time.Duration) {
		if row.GPUIdle == 0 {
			return "", 0
		}
		return p.stacks[cmp.Or(row.Meanwhile, row.Stack)].site.String(), after(row.GPUIdle, p.hostFactor(row))
	})}, nil
}

// largest returns the few names with the most time in the loop.
func (p *predictor) largest(share func(*attribution.Row) (string, time.Duration)) []string {
	const small = 10 // times less than the largest
	times := map[string]time.Duration{}
	for i := range p.rows {
		if row := &p.rows[i]; p.report.Covers(row.Key) {
			if name, time := share(row); name != "" && time > 0 {
				times[name] += time
			}
		}
	}
	names := slices.AppendSeq([]string{}, maps.Keys(times))
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(a, b)) })
	n := 0
	for n < min(len(names), mostShares) && times[names[n]] >= times[names[0]]/small {
		n++
	}
	return names[:n]
}
