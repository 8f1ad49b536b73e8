package python

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"gpublame/internal/testkit/harness"
)

// lineOf returns "file:line" for the line of host.py that ends in a comment.
func lineOf(t *testing.T, comment string) string {
	path := testdata(t, "host.py")
	lines := strings.Split(string(harness.ReadFile(t, path)), "\n")
	index := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, "  # "+comment) })
	if index < 0 {
		t.Fatalf("no line of %s ends in %q", path, comment)
	}
	return fmt.Sprintf("%s:%d", path, index+1)
}

// endsIn reports whether a sample's innermost Python frames have these endings.
func endsIn(sample *profile.Sample, endings ...string) bool {
	lines := pythonLines(sample)
	return len(lines) >= len(endings) && slices.EqualFunc(lines[:len(endings)], endings, strings.HasSuffix)
}

// wantMostAt checks that over half of what the words select ends in some frames.
func wantMostAt(t *testing.T, got *harness.Profile, sampleType, words string, endings ...string) {
	t.Helper()
	var there int64
	for _, sample := range got.Samples(sampleType, words) {
		if endsIn(sample, endings...) {
			there += got.Value(sample, sampleType)
		}
	}
	if all := got.Sum(sampleType, words); there <= all/2 {
		t.Errorf("%s of %q: %d of %d is at %q\n%s", sampleType, words, there, all, endings, got.Dump(sampleType, ""))
	}
}

func TestHostTimeIsShownAtItsLine(t *testing.T) {
	harness.Slow(t)
	cases := []struct{ scene, sampleType, words, comment string }{
		{"running", "host_time", "running state=running", "spinning"},
		{"sleeping", "host_time", "sleeping state=blocked", "asleep"},
		{"sleeping_in_thread", "host_time", "nap state=blocked", "asleep in a thread"},
		{"waiting", "wait", "", "waiting"},
		{"workers", "host_time", "workers in_forked", "spinning"},
		{"workers", "host_time", "spawn_main in_spawned", "spinning"},
	}
	eachPython(t, func(t *testing.T, python interpreter) {
		profiles := map[string]*harness.Profile{}
		for _, c := range cases {
			if profiles[c.scene] == nil {
				profiles[c.scene] = python.record(t, "host.py", c.scene).Timed().Profile
			}
			wantMostAt(t, profiles[c.scene], c.sampleType, c.words, lineOf(t, c.comment))
		}
	})
}

func TestBlockedThreadsAreNotShownInFreedCode(t *testing.T) {
	eachPython(t, func(t *testing.T, python interpreter) {
		got := python.record(t, "host.py", "sleeping_in_freed_code").Timed().Profile
		for i := range 4 {
			line := fmt.Sprintf("<made %d>:1", i)
			if !slices.ContainsFunc(got.Samples("host_time", "state=blocked"), func(s *profile.Sample) bool { return endsIn(s, line) }) {
				t.Errorf("no time was spent blocked at %s:\n%s", line, got.Dump("host_time", ""))
			}
		}
	})
}

func TestNativeFramesStayBetweenPythonFrames(t *testing.T) {
	want := []string{"<module>", "callback", "qsort_r", "compare"}
	eachPython(t, func(t *testing.T, python interpreter) {
		got := python.record(t, "host.py", "callback").Timed().Profile
		for _, c := range [][2]string{{"launches", "compare"}, {"host_time", "spin state=running"}, {"host_time", "compare state=blocked"}} {
			samples := got.Samples(c[0], c[1])
			if len(samples) == 0 {
				t.Errorf("there is no %s of %q", c[0], c[1])
			}
			for _, sample := range samples {
				if names := outline(sample, want...); !slices.Equal(names[:min(len(names), len(want))], want) {
					t.Errorf("%s: the stack is %q, want %q in it", c[0], harness.Frames(sample), want)
				}
			}
		}
	})
}

func TestTheCollectorHasAFrameBelowTheLineThatStartedIt(t *testing.T) {
	harness.Slow(t)
	eachPython(t, func(t *testing.T, python interpreter) {
		got := python.record(t, "host.py", "collecting").Timed().Profile
		for _, frames := range [][]string{
			{"", FrameGC, lineOf(t, "allocating")},
			{"", FrameGC, lineOf(t, "collecting")},
			{"", lineOf(t, "releasing")},
		} {
			if !slices.ContainsFunc(got.Samples("launches", "__del__"), func(s *profile.Sample) bool { return endsIn(s, frames...) }) {
				t.Errorf("no finaliser launched below %q:\n%s", frames[1:], got.Dump("launches", ""))
			}
		}
		for _, comment := range []string{"allocating", "collecting"} {
			if !slices.ContainsFunc(got.Samples("host_time", ""), func(s *profile.Sample) bool { return endsIn(s, FrameGC, lineOf(t, comment)) }) {
				t.Errorf("the collector took no time while %s:\n%s", comment, got.Dump("host_time", ""))
			}
		}
		beside := python.record(t, "host.py", "beside_collection").Timed().Profile
		for _, got := range []*harness.Profile{got, beside} {
			if got.Sum("host_time", "spin") == 0 || got.Sum("host_time", "spin gc") != 0 {
				t.Errorf("want time in spin, and none of it in the collector:\n%s", got.Dump("host_time", ""))
			}
		}
	})
}
