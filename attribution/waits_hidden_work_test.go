package attribution_test

import (
	"testing"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

func (a actor) captureKernels(time int64, stream uint64, kernels ...string) {
	a.do(time, event.Call{Op: event.OpCaptureBegin, Stream: stream})
	for i, kernel := range kernels {
		a.launch(time+10*int64(i+1), stream, kernel)
	}
	a.do(time+90, event.Call{Op: event.OpCaptureEnd, Stream: stream, Other: graph})
	a.do(time+95, event.Call{Op: event.OpGraphCopy, Handle: graph, Other: executable})
}

func TestADependentLaunchIsChargedOnlyForItsOwnPart(t *testing.T) {
	t.Run("in a stream", func(t *testing.T) {
		s := newScene(t)
		s.launch(0, streamA, "gemm").ran(10, 40_010)
		s.launch(5, streamA, "norm").ran(15, 44_010)
		s.sync(10, 44_010, streamA)
		s.wantTime(gpuTime, shares{"launch_gemm gemm": 40_000, "launch_norm norm": 4000})
		s.wantSaved(s.fasterKernel("norm", 2), 2)
		s.wantSaved(s.fasterKernel("gemm", 2), 20)
	})
	t.Run("in a graph to which a library has added a node", func(t *testing.T) {
		s := newScene(t)
		s.captureKernels(0, streamB, "gemm", "norm")
		s.replay(100, 105).node(1, "gemm", 110, 40_110).node(2, "norm", 111, 44_110)
		s.sync(110, 44_110, streamA)
		s.wantTime(gpuTime, shares{"replay [captured] launch_gemm gemm": 40_000, "replay [captured] launch_norm norm": 4000})
		s.wantSaved(s.fasterKernel("norm", 2), 2)
		s.wantSaved(s.fasterKernel("gemm", 2), 20)
	})
}

func TestAConditionalBodyBelongsToItsLaunch(t *testing.T) {
	s := newScene(t)
	for at := int64(0); at < 40_000; at += 4030 {
		s.replay(at, at+5)
		for turn := at + 10; turn < at+4000; turn += 1005 {
			s.run.Work = append(s.run.Work, event.Work{Start: turn * us, End: (turn + 1000) * us, Process: 1, Device: 1, Kernel: event.KernelID(s.id("decode")), Node: 2})
		}
		s.sync(at+10, at+4025, streamA)
	}
	blame := blameOf(s.policy, &s.run)
	if got := total(blame, gpuTime); blame.UnmatchedWork != 0 || got != 40*ms || total(blame, wait) != 40_150*us {
		t.Errorf("%d records matched no launch; gpu_time is %d and wait %d", blame.UnmatchedWork, got, total(blame, wait))
	}
	s.wantSaved(s.fasterKernel("decode", 2), 20)
}

func TestAGraphWithAPageableCopyBlocksUpToThatCopy(t *testing.T) {
	s := newScene(t)
	for at := int64(0); at < 35_000; at += 3520 {
		s.replay(at, at+2015).node(0, "heavy", at+10, at+2010).made(at+2010, at+2012, event.Work{Kind: event.CopyDtoH, Node: 2, Pageable: true})
		s.sync(at+3515, at+3517, streamA)
	}
	if got := s.rowOf(wait, "replay heavy pageable_copy").Wait; got != 20*ms {
		t.Errorf("the launches waited %d ns for their kernels, want 20 ms", got)
	}
	s.wantGains(shares{"replay": 15})
}

func TestShortLaunchesThatBlockAreWaits(t *testing.T) {
	s := newScene(t)
	for at := int64(0); at < 40_000; at += 40 {
		call := event.Call{Op: event.OpKernel, Stream: streamA, Kernel: event.KernelID(s.id("heavy")), Flags: event.BlockingLaunch}
		s.call("launch", at, at+30, call).ran(at+6, at+26)
	}
	s.wantTime(wait, shares{"launch [latency] launch_blocking": 6000, "launch heavy launch_blocking": 20_000, "launch [driver] launch_blocking": 4000})
	// A round then takes 21.5 µs, as queued kernels do.
	s.wantSaved(attribution.Change{}, 18, "launch")
}

func TestAnEventOfAnotherProcessIsFollowed(t *testing.T) {
	producer := newScene(t)
	s := producer.newProcess(event.FullTiming)
	producer.do(0, event.Call{Op: event.OpEventShare, Handle: cudaEvent, Other: 7})
	s.do(10, event.Call{Op: event.OpEventShare, Handle: 0xee, Other: 7})
	for at := int64(100); at < 130_000; at += 13_100 {
		producer.launch(at, streamA, "heavy").ran(at+30, at+6030)
		producer.record(at+5, streamA)
		s.do(at+10, event.Call{Op: event.OpEventWait, Stream: streamA, Handle: 0xee})
		s.launch(at+15, streamA, "light").ran(at+6130, at+8130)
		s.sync(at+30, at+8130, streamA)
	}
	s.wantTime(wait, shares{"sync heavy": 60_000, "sync light": 21_000})
	s.wantSaved(s.fasterKernel("heavy", 2), 30)
}

func TestShortWorkBehindAnotherStreamsGainsByGoingFirst(t *testing.T) {
	upload := event.Call{Op: event.OpCopyAsync, From: event.PinnedMemory}
	copies := func(s actor, at int64) {
		upload.Stream = streamB
		s.call("long", at, at+5, upload).copied(event.CopyHtoD, at+10, at+8010)
		upload.Stream = streamA
		s.call("short", at+5, at+10, upload).copied(event.CopyHtoD, at+8012, at+8020)
	}
	kernels := func(blocks uint16) func(actor, int64) {
		return func(s actor, at int64) {
			s.call("long", at, at+5, event.Call{Op: event.OpKernel, Stream: streamB}).made(at+10, at+8010, event.Work{Kernel: 1, Blocks: blocks})
			s.call("short", at+5, at+10, event.Call{Op: event.OpKernel, Stream: streamA}).made(at+8005, at+8020, event.Work{Kernel: 2, Blocks: 1})
		}
	}
	for name, test := range map[string]struct {
		launch  func(actor, int64)
		urgency uint32
		want    event.Reason
	}{
		"copies":                      {copies, 0, event.BehindCopy},
		"a kernel of many waves":      {kernels(10_000), 0, event.BehindKernel},
		"a small kernel":              {kernels(2), 0, event.SharedQueue},
		"a kernel of one wave":        {kernels(264), 0, event.NoReason},
		"a stream that is urgent yet": {kernels(10_000), 1, event.NoReason},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.create(0, streamA, event.NonBlockingStream|test.urgency<<8)
			for at := int64(100); at < 130_000; at += 13_030 {
				test.launch(s, at)
				s.sync(at+15, at+8022, streamA)
				s.call("sync_long", at+13_022, at+13_024, event.Call{Op: event.OpStreamSync, Stream: streamB})
			}
			got, gained := event.NoReason, int64(0)
			for _, row := range s.blame().Rows {
				if row.Reason.IsTurn() {
					got, gained = row.Reason, gained+row.Gain
				}
			}
			if got != test.want {
				t.Errorf("the reason is %q, want %q", got, test.want)
			} else if got != event.NoReason {
				s.wantAbout("going first", gained, 50)
			}
		})
	}
}

func TestAKernelsGridIsItsMeanByTime(t *testing.T) {
	s := newScene(t)
	small, large := event.KernelID(s.id("small")), event.KernelID(s.id("large"))
	s.launch(0, streamA, "small").made(10, 310, event.Work{Kernel: small, Blocks: 4})
	s.launch(5, streamA, "small").made(310, 410, event.Work{Kernel: small, Blocks: 8})
	s.launch(10, streamA, "large").made(410, 510, event.Work{Kernel: large, Blocks: 5000})
	if got := s.blame().SmallGrids; len(got) != 1 || got[small] != 5 {
		t.Errorf("the small grids are %v, want 5 blocks for kernel %d", got, small)
	}
}
