package attribution_test

import (
	"testing"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

func (a actor) ranHostFunction(name string, start, end int64) {
	a.call(name, end, end, event.Call{Op: event.OpHostRun, Other: uint64((end - start) * us)})
}

func (a actor) replay(start, end int64) madeCall {
	return a.call("replay", start, end, event.Call{Op: event.OpGraphLaunch, Stream: streamA, Handle: executable})
}

func TestTimeInWhichUnseenWorkMayHaveRunIsNotIdle(t *testing.T) {
	s := newScene(t)
	// A kernel launches the real work, and then another program takes its turn.
	s.launch(0, streamA, "parent").ran(10, 20)
	s.sync(1000, 8020, streamA)
	s.launch(8025, streamA, "light").ran(10_030, 10_330)
	s.sync(8030, 10_330, streamA)
	s.wantTime(wait, shares{"sync [unexplained]": 7020 + 2000, "sync light": 300})
	s.wantTime(waitCause, shares{"launch_parent [unexplained]": 7020, "launch_light [unexplained]": 2000, "launch_light light": 300})
	s.wantDevices(DeviceTotals{Device: 1, FirstStart: 10, LastEnd: 10_330, Busy: 310, Idle: 10, Unknown: 10_000, Unexplained: 10_000})
	s.wantGains(shares{})
}

func TestOneSlowSyncLongAfterTheLastWorkLeavesTheGapIdle(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "light").ran(10, 20)
	s.sync(50_000, 51_000, streamA)
	s.launch(51_000, streamA, "light").ran(51_010, 51_020)
	s.wantDevices(DeviceTotals{Device: 1, FirstStart: 10, LastEnd: 51_020, Busy: 20, Idle: 50_990})
}

func TestAGraphsHostNodeIsNamedByItsSamples(t *testing.T) {
	s := newScene(t)
	driver := s.newThread()
	for at := int64(0); at < 80_000; at += 8020 {
		s.replay(at, at+5).node(0, "heavy", at+10, at+2010).node(2, "light", at+7010, at+8010)
		driver.ranHostFunction("run_expert", at+2010, at+7010)
		s.sync(at+10, at+8010, streamA)
	}
	driver.works("expert", 3000)
	s.wantTime(wait, shares{"sync heavy": 20_000, "sync [meanwhile] expert [host function]": 50_000, "sync light": 10_000})
	s.wantTime(gpuIdle, shares{"replay [meanwhile] expert [host function]": 50_000, "replay [unsampled]": 135, "replay [latency]": 45})
	s.wantSaved(s.fasterHost("expert", 5), 40)
}

func TestASyncThatEndsInAHostFunctionFollowsItsSpeed(t *testing.T) {
	s := newScene(t)
	driver := s.newThread()
	for at := int64(0); at < 60_000; at += 6020 {
		s.launch(at, streamA, "heavy").ran(at+10, at+2010)
		s.callBack(at+5, streamA)
		driver.ranHostFunction("read_shard", at+2010, at+6010)
		s.sync(at+10, at+6010, streamA)
	}
	s.wantTime(waitCause, shares{"launch_heavy heavy": 20_000, "callback [meanwhile] read_shard [host function]": 40_000})
	s.wantSaved(s.fasterHost("read_shard", 4), 30)
}

func TestAStreamsWaitForAValueIsBlamedOnWhatTheHostRan(t *testing.T) {
	s := newScene(t)
	writer := s.newThread()
	s.launch(0, streamA, "heavy").ran(10, 20)
	for at := int64(100); at < 60_000; at += 6020 {
		s.call("await_value", at-5, at, event.Call{Op: event.OpStreamOperation, Stream: streamA})
		s.launch(at, streamA, "heavy").ran(at+4005, at+6005)
		writer.works("expert", at+2000)
		s.sync(at+10, at+6010, streamA)
	}
	if got := s.rowOf(gpuIdle, "await_value [meanwhile] expert [stream operation]").GPUIdle; got != 40*ms {
		t.Errorf("the writer left the GPU idle for %d ns, want 40 ms", got)
	}
	s.wantSaved(s.fasterHost("expert", 4), 30)
}

func TestASyncAfterAFreeToAPoolTrimsIt(t *testing.T) {
	s := newScene(t)
	s.do(0, event.Call{Op: event.OpAlloc, Stream: streamA, Other: 0x1000})
	s.launch(5, streamA, "heavy").ran(15, 1015)
	// Memory of a pool is freed without a wait, whichever call frees it.
	s.call("free", 10, 15, event.Call{Op: event.OpFree, Handle: 0x1000})
	s.sync(15, 1515, streamA)
	s.launch(1515, streamA, "heavy").ran(1520, 2520)
	s.wantTime(wait, shares{"sync heavy": 1000, "sync [pool trim]": 500})
	s.wantTime(gpuIdle, shares{"sync [pool trim]": 500, "launch_heavy [unsampled]": 5})
	s.wantCount(syncs, shares{"sync": 1})
}
