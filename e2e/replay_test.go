package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// keep records a scene from a copy of the program, which it then deletes. It
// returns the folder that holds run.rec and the profile.
func keep(t *testing.T, scene string) harness.Result {
	t.Helper()
	folder := t.TempDir()
	program := harness.WriteFile(t, folder, "scenes", harness.ReadFile(t, scenesProgram(t)))
	run := harness.Record(t, "--keep", "run.rec", program, scene).In(folder).Timed()
	if err := os.Remove(program); err != nil {
		t.Fatal(err)
	}
	return run
}

func replay(t *testing.T, recording string, flags ...string) harness.Result {
	t.Helper()
	return harness.Gpublame(t, append([]string{"report", "--format", "pprof", "-o", harness.ProfileName, recording}, flags...)...).Succeed()
}

func TestAReplayGivesTheSameProfileWithoutTheBinaries(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, scene := range []string{"branches", "lock", "launchbound"} {
		parallel(t, scene, func(t *testing.T) {
			live := keep(t, scene)
			again := replay(t, filepath.Join(live.Dir, "run.rec"))
			if !bytes.Equal(harness.ReadFile(t, filepath.Join(again.Dir, harness.ProfileName)), harness.ReadFile(t, filepath.Join(live.Dir, harness.ProfileName))) {
				t.Errorf("replayed:\n%v\nlive:\n%v", again.Profile, live.Profile)
			}
			wantText(t, again.Profile.Dump("launches", ""), "set_up_gpu")
			for _, file := range []string{"run.rec", harness.ProfileName} {
				summary := harness.Gpublame(t, "report", file).In(live.Dir).Succeed().Stdout
				summary, _, _ = strings.Cut(summary, "Next:") // that names the file
				wantText(t, summary, "scenes")
				wantText(t, live.Stderr, summary)
			}
		})
	}
}

func TestOverlapBlameSplitsAWaitAmongAllThatRan(t *testing.T) {
	t.Parallel()
	path := harness.Recording(t, "bystander-O2")
	overlap := replay(t, path, "--blame", "overlap")
	wantSum(t, overlap.Profile, "wait", "", replay(t, path).Profile.Sum("wait", ""))
	wantNotice(t, overlap.Profile, "--blame overlap")
	if err := check(overlap, about("wait", "await_stream light", 30, 2), about("wait", "await_stream bystander", 30, 2)); err != nil {
		t.Error(err)
	}
}

func TestATruncatedRecordingIsReadUpToTheBreak(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	live := keep(t, "handoff")
	whole := harness.ReadFile(t, filepath.Join(live.Dir, "run.rec"))
	var before int64
	for _, size := range []int{len(whole) / 4, len(whole) / 2, len(whole) - 1} {
		run := replay(t, harness.WriteFile(t, t.TempDir(), "cut.rec", whole[:size]))
		wantText(t, run.Stderr, "truncated")
		syncs := run.Profile.Sum("syncs", "")
		if syncs < before || syncs > live.Profile.Sum("syncs", "") {
			t.Errorf("%d bytes of %d give %d syncs, after %d for fewer", size, len(whole), syncs, before)
		}
		before = syncs
	}
	if before == 0 {
		t.Error("a recording that lacks one byte gives no syncs")
	}
}

func TestReportRefusesWhatItCannotRead(t *testing.T) {
	t.Parallel()
	folder := keep(t, "split").Dir
	profile, recording := harness.ReadFile(t, filepath.Join(folder, harness.ProfileName)), harness.ReadFile(t, filepath.Join(folder, "run.rec"))
	var foreign bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&foreign, 0); err != nil {
		t.Fatal(err)
	}
	recording[len(recording)/2] ^= 0x55
	for name, content := range map[string][]byte{
		"empty": nil, "text": []byte("hello\n"), "program": harness.ReadFile(t, scenesProgram(t)),
		"cut.pb.gz": profile[:len(profile)/2], "foreign.pb.gz": foreign.Bytes(), "damaged.rec": recording,
	} {
		harness.WriteFile(t, folder, name, content)
	}
	for arguments, message := range map[string]string{
		"absent": "absent", "empty": "empty", "text": "neither", "program": "neither", "cut.pb.gz": "neither", ".": "foreign.pb.gz: not a gpublame profile",
		t.TempDir():     "a folder with no",
		"foreign.pb.gz": "not a gpublame profile", "damaged.rec": "damaged.rec",
		"--blame overlap": "--keep", "--blame nonsense": "nonsense", "--format nonsense": "nonsense",
		"--format pprof -o run.rec run.rec": "it is the input",
	} {
		run := harness.Gpublame(t, append([]string{"report"}, strings.Fields(arguments)...)...).In(folder).Run()
		if run.Status != 1 || run.Stdout != "" || !strings.Contains(run.Stderr, message) {
			t.Errorf("report %s: got %v; want status 1, and a message with %q", arguments, run, message)
		}
	}
}

func TestPprofListsTheKernelsThatWereWaitedFor(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("go tool pprof needs the go command")
	}
	run := harness.Record(t, cases(t, "calls"), "timed_wait").Succeed()
	top := harness.Bare(t, "go", "tool", "pprof", "-top", "-nodecount=1", harness.ProfileName).In(run.Dir).Succeed()
	wantText(t, top.Stdout, "Type: wait", "[gpu] heavy")
}
