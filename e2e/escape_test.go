package e2e

import (
	"testing"

	"gpublame/internal/testkit/harness"
)

func TestAThreadIsRecordedAfterItJumpsOutOfACall(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, next := range []string{"call", "thread", "compute"} {
		parallel(t, next, func(t *testing.T) {
			p := harness.Record(t, cases(t, "mishaps"), "jump_out", next).Succeed().Profile
			wantComplete(t, p)
			if p.Ms("wait", "given_up") < 100 || p.Sum("syncs", "finished_wait") != 1 || p.Sum("launches", "finished_wait") != 1 {
				t.Errorf("want the wait that was given up, and the launch and the wait after it:\n%s%s", p.Dump("wait", ""), p.Dump("launches", ""))
			}
			if next == "compute" && p.Ms("host_time", "compute") == 0 {
				t.Errorf("want samples in compute:\n%s", p.Dump("host_time", ""))
			}
		})
	}
	parallel(t, "of the runtime's", func(t *testing.T) {
		p := harness.Record(t, cases(t, "runtime", harness.Simulation(t).LinkSharedRuntime()...), "jump_out").Succeed().Profile
		wantComplete(t, p)
		if p.Ms("wait", "await_stream cudaStreamSynchronize") < 50 || p.Sum("syncs", "await_device cudaDeviceSynchronize") != 1 {
			t.Errorf("want both waits:\n%s", p.Dump("wait", ""))
		}
	})
}

func TestAThreadThatEndsInAWaitLeavesIt(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	p := harness.Record(t, cases(t, "mishaps"), "end_in_wait").Succeed().Profile
	if p.Ms("wait", "wait_to_the_end cuCtxSynchronize") == 0 {
		t.Errorf("want the thread's wait:\n%s", p.Dump("wait", ""))
	}
}

func TestSamplesInLazyBindingAreWhole(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	p := harness.Record(t, cases(t, "mishaps", "-Wl,-z,lazy"), "lazy_binding").With("LD_BIND_NOT=1").Succeed().Profile
	wantComplete(t, p)
	if p.Ms("host_time", "bind_again") < 200 {
		t.Errorf("want the 400 ms of bind_again:\n%s", p.Dump("host_time", ""))
	}
}
