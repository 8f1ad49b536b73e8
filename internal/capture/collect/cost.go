package collect

import (
	"math"
	"sync/atomic"

	"gpublame/internal/capture/shared"
)

// What the library cannot measure of its own time, in nanoseconds.
const (
	wrapperCost = 60
	// A signal, its delivery included.
	costOfSample = 15_000
	// What taking a stack has to load, the program has to load again. That costs twice as much, up to this.
	mostEvictionCost = 2000
	// An interpreter has far more of its own to load again, after CUPTI too. Without this, launch-bound
	// Python programs were 0.4 to 5.7 µs a launch too long on an H200, where C++ storms were right.
	pythonEvictionCost = 1000
)

// costOf returns the library's time around a call, and in the samples before it.
func (t *thread) costOf(record *shared.CallRecord) uint32 {
	measured := int64(record.Operands.Cost) * shared.CostUnitNs
	cost := wrapperCost + measured + min(2*measured, mostEvictionCost) + t.sampleCost
	t.sampleCost = 0
	status := &t.memory.Status
	hasCUPTI := atomic.LoadUint32(&status.Timing) == shared.TimingOn
	if hasCUPTI && record.Site.Python != 0 {
		cost += pythonEvictionCost
	}
	// With GPU times, attribution works out how much of it the run felt.
	if !hasCUPTI && atomic.LoadInt64(&status.Estimates_start) == 0 {
		t.facts.cost += cost
	}
	return uint32(min(cost, math.MaxUint32))
}

// A sample inside a call is mostly in a wait, where it costs nothing.
func (t *thread) noteSampleCost(record *shared.SampleRecord) {
	if record.Site.Callee.Function == 0 {
		t.sampleCost += costOfSample
	}
}
