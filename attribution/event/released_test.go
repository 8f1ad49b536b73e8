package event

import (
	"testing"
	"time"
)

func TestReleasedLossesGetTheirKindsAndKeepTheirWords(t *testing.T) {
	for words, want := range map[string]Damage{
		"records lost because the rings were full":                  CallsLost,
		"threads not recorded because 4096 others were":             CallsLost,
		"processes were not recorded: no memory":                    CallsLost,
		"launches have no GPU times":                                GPUTimesLost,
		"GPU records dropped by CUPTI":                              GPUTimesLost,
		"stacks lack their outer frames, and are under [truncated]": DetailLost,
		"stacks cut short because too many new ones came at once":   DetailLost,
		"things of which this version has never heard":              CallsLost,
	} {
		if loss := LossFromWords(2, words); loss.Damage() != want || loss.String() != words {
			t.Errorf("%q became %q, with damage %d; want %d", words, loss, loss.Damage(), want)
		}
	}
	if got, want := LossFromWords(1, "processes were not recorded: no memory").String(), "process was not recorded: no memory"; got != want {
		t.Errorf("one loss is %q, want %q", got, want)
	}
}

func TestReleasedNoticesGetTheirKinds(t *testing.T) {
	for _, want := range []Notice{
		{Truncated, "The recording is truncated: this profile covers the run up to the break.", 0},
		{GPUFault, "cudaFree reported an assert (error 710); the GPU work that was unfinished then may be [unknown].", 0},
		{Hang, "cudaFree had not returned after 2.5 s, when its recording ended; the profile has its stack under wait.", 2500 * time.Millisecond},
		{Remark, "app was killed by SIGTERM.", 0},
	} {
		if got := NoticeFromWords(want.Text); got != want {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
}
