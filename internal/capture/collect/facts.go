package collect

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
	"gpublame/internal/capture/target"
)

// runFacts is what the collector learns of the run as a whole.
type runFacts struct {
	calledCUDA, startedDriver bool // true of any process
	notices                   event.Notices

	lostRecords, lostStacks, lostThreads, lostGPURecords, maskedThreads, damaged int64

	overwritten   int64
	failed        []event.Loss // processes, by how
	firstFailedAt int64

	cost     int64
	settings event.Settings

	faults []callNotice
	hang   callNotice // the longest
}

func (f *runFacts) notice(text string) { f.notices.Note(event.Remark, text) }

func (f *runFacts) noteEnd(outcome target.Outcome, now int64) {
	loss := event.Loss{Kind: event.FailedProcesses, Count: 1}
	switch {
	case outcome.Crashed():
		loss.Detail = "killed by " + outcome.Signal()
	case outcome.Failure() != 0:
		loss.Detail = fmt.Sprint("with exit status ", outcome.Failure())
	default:
		return
	}
	f.failed, f.firstFailedAt = event.AddLosses(f.failed, []event.Loss{loss}), cmp.Or(f.firstFailedAt, now)
}

// failuresBefore takes when the run was told to end, or 0. A child can act on that signal sooner than gpublame does.
func (f *runFacts) failuresBefore(toldAt int64) []event.Loss {
	if toldAt != 0 && f.firstFailedAt > toldAt-int64(time.Second) {
		return nil
	}
	return f.failed
}

// add takes in the status of a process that has ended.
func (f *runFacts) add(status *shared.Status) {
	count := func(value uint64) int64 { return int64(min(value, math.MaxInt32)) }
	f.calledCUDA = f.calledCUDA || status.Uses_cuda != 0
	f.startedDriver = f.startedDriver || status.Device_count != 0 || status.Timing != shared.TimingNotStarted
	f.settings |= event.Settings(status.Settings) & event.AllSettings
	f.lostRecords += count(status.Lost_records)
	f.lostStacks += count(status.Lost_stacks)
	f.lostThreads += count(status.Lost_threads)
	f.lostGPURecords += count(status.Lost_gpu_records)
	f.maskedThreads += count(status.Masked_threads)
	f.cost += count(uint64(status.Timing_cost))

	kind, consequence := event.NoGPUTimes, "waits are measured, but GPU times are not known"
	if status.Estimates_start != 0 {
		kind, consequence = event.NoCUPTI, "CUDA events took its place"
		f.notices.Note(event.EstimatedTimes, "GPU times are estimated from CUDA events around some launches.")
	}
	switch status.Timing {
	case shared.TimingDisabled:
		f.notices.Note(event.NoGPUTimes, "GPUBLAME_CUPTI is \"none\": "+consequence+".")
	case shared.TimingNotFound:
		f.notices.Note(kind, "CUPTI was not found: "+consequence+". It comes with the CUDA Toolkit, and with `pip install nvidia-cuda-cupti` "+
			"(nvidia-cuda-cupti-cu12 for CUDA 12). If it is somewhere unusual, set GPUBLAME_CUPTI to the path of libcupti.so.")
	case shared.TimingRefused:
		f.notices.Note(kind, fmt.Sprintf("CUPTI would not start (error %d): %s. Stop any other profiler, and check that CUPTI is no newer than the driver; "+
			"GPUBLAME_CUPTI names another copy.", status.Timing_error, consequence))
	case shared.TimingPostponed:
		f.notices.Note(event.NoGPUTimes, "A stream capture was open throughout the window, and starting CUPTI would have broken it: "+consequence+".")
	case shared.TimingOn:
		if status.Yielded_at != 0 {
			f.notices.Note(event.GPUTimesInterrupted, "The program started a profiler of its own, and CUPTI serves only one: until that had finished, "+consequence+".")
		}
	case shared.TimingYielded:
		f.notices.Note(kind, "The program started a profiler of its own, and CUPTI serves only one: from then on "+consequence+".")
	}
	f.noteBlindSpots(status)
}

// describe fills in a run from those facts, and from what the listener and the namer have counted.
func (c *Collector) describe(run *event.Run, f *runFacts) {
	missed := c.peers.Missed()
	run.UsedCUDA = f.calledCUDA || len(missed) > 0 || f.overwritten > 0
	if f.calledCUDA && !f.startedDriver {
		f.notice("The program called CUDA, but the driver never started. If it was meant to use a GPU, check that nvidia-smi finds one.")
	}
	run.Notices.Add(slices.Concat(c.peers.Notices, f.notices)...)
	run.CostNs, run.Settings = f.cost, f.settings
	losses := slices.Concat(missed, f.failuresBefore(c.toldToEndAt.Load()), []event.Loss{
		{Count: f.overwritten, Kind: event.OverwrittenProcesses},
		{Count: f.lostRecords, Kind: event.LostRecords},
		{Count: f.lostGPURecords, Kind: event.DroppedGPURecords},
		{Count: f.lostStacks, Kind: event.CutStacks},
		{Count: f.lostThreads, Kind: event.UnrecordedThreads, Detail: fmt.Sprintf("%d others were, or ulimit -v left no room", shared.MaxThreads)},
		{Count: f.maskedThreads, Kind: event.UnsampledThreads},
		{Count: f.damaged, Kind: event.DamagedRecords},
		{Count: c.overflow.foldedStacks.Load(), Kind: event.FoldedStacks},
		{Count: c.overflow.foldedKernels.Load(), Kind: event.FoldedKernels},
	})
	run.Losses = append(run.Losses, slices.DeleteFunc(losses, func(loss event.Loss) bool { return loss.Count == 0 })...)
	if c.overflow.hasLent.Load() {
		run.Notices.Note(event.NamedInPeriods, "The run has over 20,000 distinct stacks or kernels. The later ones are under "+
			rareCallers+" and "+rareKernels+" here, and have their names in the profiles of its periods.")
	}
}
