package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
)

func TestMain(m *testing.M) { harness.Main(m) }

// What the manual promises.
const (
	defaultTimeline = "gpublame.pftrace.gz"
	statusUnchecked = 2
)

// cases builds a program of testdata/programs/cases, linked to the driver.
func cases(t testing.TB, name string, flags ...string) string {
	t.Helper()
	return harness.Compile(t, "cases/"+name+".c", append(flags, harness.Simulation(t).LinkDriver()...)...)
}

// library is cases for a shared library.
func library(t testing.TB, name string, flags ...string) string {
	t.Helper()
	return cases(t, name, append(flags, "-shared", "-fPIC", "-ldl")...)
}

// compileLocal is cases for the sources in this package's own testdata.
func compileLocal(t *testing.T, name string, sources []string, flags ...string) string {
	files := map[string][]byte{}
	for _, source := range sources {
		files[source] = harness.ReadFile(t, harness.Path(t, "e2e/testdata", source))
	}
	return harness.CompileFiles(t, name, files, append(flags, harness.Simulation(t).LinkDriver()...)...)
}

func saveProfile(t *testing.T, run *madeup.Run) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), harness.ProfileName)
	if err := writeTo(path, run.Profile().Write); err != nil {
		t.Fatal(err)
	}
	return path
}

// parallel runs a subtest beside its siblings.
func parallel(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func wantSum(t *testing.T, p *harness.Profile, sampleType, words string, want int64) {
	t.Helper()
	if got := p.Sum(sampleType, words); got != want {
		t.Errorf("%s under [%s] = %d, want %d, among:\n%s", sampleType, words, got, want, p.Dump(sampleType, ""))
	}
}

// wantStack checks that some samples match the words, and that the stack of each
// ends in these frames, written as "caller > callee".
func wantStack(t *testing.T, p *harness.Profile, sampleType, words, ending string) {
	t.Helper()
	samples := p.Samples(sampleType, words)
	if len(samples) == 0 {
		t.Errorf("no %s under [%s], among:\n%s", sampleType, words, p.Dump(sampleType, ""))
	}
	for _, sample := range samples {
		if got := strings.Join(harness.Frames(sample), " > "); !strings.HasSuffix(" > "+got, " > "+ending) {
			t.Errorf("%s under [%s] has the stack %.2000s, want one that ends in %.2000s", sampleType, words, got, ending)
			return
		}
	}
}

// wantComplete checks that a profile has GPU times, and reports nothing amiss.
func wantComplete(t *testing.T, p *harness.Profile) {
	t.Helper()
	lost := len(p.Totals.Losses) > 0
	if harness.OnGPU() {
		// The real driver's destructors have no unwind tables, and samples land in them.
		lost = lostRecords(p) || p.Sum("launches", "truncated")+p.Sum("syncs", "truncated") > 0
	}
	isAmiss := func(n event.Notice) bool { return n.Kind != event.EstimatedTimes || !p.Totals.Light }
	if totals := p.Totals; !totals.Timed || lost || slices.ContainsFunc(totals.Notices, isAmiss) {
		t.Errorf("timed = %t, losses = %v, notices = %q; want GPU times, and no loss or notice\n%s",
			totals.Timed, totals.Losses, totals.Notices, p.Dump("host_time", "truncated"))
	}
}

func wantNotice(t *testing.T, p *harness.Profile, text string) {
	t.Helper()
	if !slices.ContainsFunc(p.Totals.Notices.Texts(), func(notice string) bool { return strings.Contains(notice, text) }) {
		t.Errorf("notices = %q, want one with %q", p.Totals.Notices, text)
	}
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func wantOnce(t *testing.T, run harness.Result, text string) {
	t.Helper()
	if count := strings.Count(run.Stderr, text); count != 1 {
		t.Errorf("%q is said %d times, want once: %v", text, count, run)
	}
}

// check is Profile.Check, with the samples behind a miss.
func check(run harness.Result, answers ...harness.Answer) error {
	for _, answer := range answers {
		if run.Profile.Check(answer) != nil {
			return fmt.Errorf("%w\nthe program printed: %s%s", run.Profile.Check(answers...), run.Stdout, run.Profile.Dump(answer.SampleType, ""))
		}
	}
	return nil
}

// checkTypical is check for the typical round of a run InRounds.
func checkTypical(run harness.Result, answers ...harness.Answer) error {
	return harness.CheckBy(func(a harness.Answer) float64 { return run.Profile.TypicalMs(a.SampleType, a.Words) }, answers...)
}

func about(sampleType, words string, ms, tolerance float64) harness.Answer {
	return harness.Answer{SampleType: sampleType, Words: words, Want: ms, Tolerance: tolerance}
}

func writeTo(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
