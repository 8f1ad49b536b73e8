package whatif

import (
	"cmp"
	"time"

	"gpublame/attribution"
	"gpublame/internal/diagnosis"
)

// A replay gives only the run's length. This file estimates from the totals how the mean GPU would spend it.

// changedLoop is the loop after a change.
type changedLoop struct {
	Loop
	unwaited  time.Duration // how much less it would spend in collectives
	hostSaved time.Duration // the idle time that faster host code takes away, summed over the GPUs
}

// after returns what is left of a time at some speed-up, or with 0 at none.
func after(recorded int64, factor float64) time.Duration {
	return time.Duration(float64(recorded) / cmp.Or(factor, 1))
}

// hostFactor returns the speed-up of the code that a gap is blamed on.
func (p *predictor) hostFactor(row *attribution.Row) float64 {
	return cmp.Or(p.change.Host[row.Stack], p.change.Host[row.Meanwhile])
}

func (p *predictor) hostSaving(row *attribution.Row, ns int64) time.Duration {
	return time.Duration(ns) - after(ns, p.hostFactor(row))
}

// affected is how much of a row's time on the host a change touches.
func (p *predictor) affected(row *attribution.Row, removed stackSet) time.Duration {
	affected := p.hostSaving(row, row.GPUIdle).Abs()
	// On a GPU that ranks share, one's host code leaves no gap while another waits in a collective.
	if p.spansRanks {
		affected = max(affected, p.hostSaving(row, row.HostTime).Abs())
	}
	if removed[row.Stack] && p.report.Covers(row.Key) {
		affected += time.Duration(row.Wait + row.Gain)
	}
	return affected
}

// changeLoop takes waits of the loop, and how much less time the run would take without them and with the change.
func (p *predictor) changeLoop(removed stackSet, saved time.Duration) (c changedLoop) {
	var ran, wouldRun, affected, affectedInLoop time.Duration
	for i := range p.rows {
		row := &p.rows[i]
		own := p.affected(row, removed)
		if affected += own; p.report.Covers(row.Key) {
			affectedInLoop, c.hostSaved = affectedInLoop+own, c.hostSaved+p.hostSaving(row, row.GPUIdle)
			ran, wouldRun = ran+time.Duration(row.GPUTime), wouldRun+after(row.GPUTime, p.change.Kernels[row.Leaf.Kernel])
		}
	}
	recorded, changesKernels := p.loop(), ran != wouldRun
	busy := recorded.Busy
	if changesKernels {
		busy = diagnosis.Fraction(busy, wouldRun, ran)
	}
	// Faster kernels open gaps in the loop, or end other ranks' waiting. Other changes may close gaps outside it.
	closed := saved - (recorded.Busy - busy)
	if !changesKernels || closed > 0 && (affected > 0 || !p.spansRanks) {
		closed = diagnosis.Fraction(closed, affectedInLoop, affected)
	}
	if len(removed) > 0 && !changesKernels {
		closed = min(closed, p.report.SavesWithout(p.curedLines(removed), closed))
	}
	// What the gaps do not give, the ranks no longer wait in collectives.
	if p.spansRanks {
		fromGaps := recorded.Idle
		if len(removed) == 0 {
			fromGaps = min(fromGaps, c.hostSaved/time.Duration(p.report.Verdict.GPUs))
		}
		c.unwaited = min(max(closed-fromGaps, 0), p.report.Time.Collectives, busy)
	}
	busy, idle := busy-c.unwaited, recorded.Idle-closed+c.unwaited
	// Removing waits can also let work overlap, or take away that which only fed them.
	if len(removed) > 0 && !changesKernels {
		busy = max(0, busy+min(idle, 0))
	}
	c.Loop = Loop{busy, max(0, idle)}
	return c
}
