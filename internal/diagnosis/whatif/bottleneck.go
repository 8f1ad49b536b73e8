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

func (p *predictor) bottleneck(loop changedLoop, s *search, saved time.Duration) (Bottleneck, error) {
	changed := diagnosis.Verdict{Busy: loop.Busy, Idle: loop.Idle, Gain: s.most.total - saved}
	if len(p.change.Kernels)+len(p.change.Host) == 0 {
		// What is left of the report's own figure, so that an unchanged run keeps its verdict.
		changed.Gain = p.report.Verdict.Gain - diagnosis.Fraction(p.report.Verdict.Gain, saved, s.most.total)
	}
	left := *p.report
	left.Time.Collectives, left.Verdict.Busy = left.Time.Collectives-loop.unwaited, left.Verdict.Busy-loop.unwaited
	bound, kinds := left.BoundAfter(changed, loop.hostSaved), collective.NewKinds(p.catalog, p.learnt())
	if bound.IsGPUWork() {
		return Bottleneck{Bound: bound, Names: p.largest(func(row *attribution.Row) (string, time.Duration) {
			ran := after(row.GPUTime, p.change.Kernels[row.Leaf.Kernel])
			if loop.unwaited > 0 && ran > 0 && kinds.Of(row.Leaf, row.Stack) == collective.Collective {
				ran = diagnosis.Fraction(ran, left.Time.Collectives, p.report.Time.Collectives)
			}
			return p.kernelNames[row.Leaf.Kernel], ran
		})}, nil
	}
	if bound == diagnosis.BoundBySyncs {
		stacks, most, err := s.finish()
		next := Bottleneck{Bound: diagnosis.BoundBySyncs, Saves: most.total - saved, Names: []string{}}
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
