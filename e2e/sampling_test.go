package e2e

import (
	"testing"

	"gpublame/internal/testkit/harness"
)

func recordSampling(t *testing.T, flags string, arguments ...string) *harness.Command {
	return harness.Record(t, append([]string{cases(t, "sampling", flags)}, arguments...)...)
}

func TestSamplingInterruptsNoSystemCall(t *testing.T) {
	t.Parallel()
	p := recordSampling(t, "-O2", "uninterrupted").Succeed().Profile
	if got := p.Ms("host_time", "compute state=running"); got < 20 {
		t.Errorf("only %g ms of 210 were sampled, so the run proves nothing", got)
	}
}

func TestAThreadThatBlocksSignalsLaterGetsNoneOfOurs(t *testing.T) {
	t.Parallel()
	recordSampling(t, "-O2", "signals_blocked_later").Succeed()
}

func TestGapsAreBlamedOnWhatTheThreadDid(t *testing.T) {
	harness.Slow(t)
	for _, flags := range []string{"-O2", "-O0"} {
		t.Run(flags, func(t *testing.T) {
			harness.Retry(t, func() error {
				run := recordSampling(t, flags, "states").Timed()
				p := run.Profile
				wantComplete(t, p)
				wantSum(t, p, "gaps", "", 4)
				wantSum(t, p, "gpu_idle", "", int64(p.Totals.Devices[0].Idle))
				wantSum(t, p, "gpu_idle", "nap meanwhile", 0)
				return check(run,
					about("host_time", "main states compute state=running", run.Printed(t, "compute_cpu"), 15),
					about("host_time", "main states nap state=blocked", run.Printed(t, "nap"), 15),
					about("host_time", "hold_up state=running", run.Printed(t, "hold_up_cpu"), 15),
					about("gpu_idle", "main states nap state=blocked", run.Printed(t, "nap"), 15),
					about("gpu_idle", "main states await_helper meanwhile hold_up", run.Printed(t, "await_helper"), 15),
					about("gpu_idle", "main states await_pipe state=blocked", run.Printed(t, "await_pipe"), 15))
			})
		})
	}
}

func TestAThreadStarvedOfProcessorIsRunnable(t *testing.T) {
	harness.Retry(t, func() error {
		run := recordSampling(t, "-O2", "starved").Timed()
		used := run.Printed(t, "compete_cpu")
		queued := run.Printed(t, "compete") - used
		return check(run,
			about("host_time", "compete state=running", used, 20), about("host_time", "compete state=runnable", queued, queued/8),
			about("gpu_idle", "compete state=running", used, 30), about("gpu_idle", "compete state=runnable", queued, queued/8))
	})
}

func TestWaitingIsNeverHostTime(t *testing.T) {
	harness.Retry(t, func() error {
		return check(recordSampling(t, "-O2", "only_waits").Timed(),
			about("wait", "spin_on_query reason=poll", 200, 10), about("wait", "fetch reason=blocking_copy", 200, 10),
			about("host_time", "spin_on_query", 0, 8), about("host_time", "fetch", 0, 0))
	})
}

func TestAProgramThatHandlesTheSamplingSignalGetsOnlyItsOwn(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, when := range []string{"before", "after"} {
		for _, how := range []string{"sigaction", "signal", "iso_signal"} {
			parallel(t, how+" "+when, func(t *testing.T) {
				p := recordSampling(t, "-O2", "own_handler", when, how).Succeed().Profile
				wantNotice(t, p, "SIGURG")
				wantSum(t, p, "gpu_time", "own_handler", 1e6)
			})
		}
	}
}

func TestSamplingSurvivesAResetOfAllSignals(t *testing.T) {
	harness.Retry(t, func() error {
		run := recordSampling(t, "-O2", "reset_signals").Timed()
		return check(run, about("host_time", "compute state=running", run.Printed(t, "compute_cpu"), 20))
	})
}
