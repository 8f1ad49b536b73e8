package e2e

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpublame/internal/testkit/harness"
)

func TestAProgramWithNoCUDACallRunsNormally(t *testing.T) {
	t.Parallel()
	command := harness.Record(t, "sh", "-c", `cat; echo "$@"; echo to stderr >&2; exit 42`, "sh", "-o", "two words", "--", "--help")
	command.Stdin = strings.NewReader("from\x00stdin\n")
	run := command.Run()
	if want := "from\x00stdin\n-o two words -- --help\n"; run.Status != 42 || run.Stdout != want || !strings.HasPrefix(run.Stderr, "to stderr\n") {
		t.Errorf("got %v; want status 42 and stdout %q", run, want)
	}
	wantText(t, strings.ToLower(run.Stderr), "no cuda call")
	if totals := run.Profile.Totals; totals.UsedCUDA || totals.Program != "sh" || strings.Contains(run.Profile.String(), "two words") {
		t.Errorf("want a profile of sh, with no CUDA and no arguments:\n%v", run.Profile)
	}
}

func TestTheProgramInheritsDescriptorsAndLimits(t *testing.T) {
	t.Parallel()
	const script = `exec 7</dev/null; ulimit -S -n 500; trap '' HUP INT; exec "$@" sh -c 'ls /proc/$$/fd; ulimit -n; grep -E "SigBlk|SigIgn" /proc/self/status'`
	alone := harness.Bare(t, "sh", "-c", script, "sh").Succeed().Stdout
	wantText(t, alone, "7\n", "500\n")
	if got := harness.Bare(t, "sh", "-c", script, "sh", harness.Binary(t), "record").Succeed().Stdout; got != alone {
		t.Errorf("recorded:\n%s\nalone:\n%s", got, alone)
	}
}

func TestDeathByASignalIsPassedOn(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]syscall.Signal{"INT": syscall.SIGINT, "SEGV": syscall.SIGSEGV, "KILL": syscall.SIGKILL, "PIPE": syscall.SIGPIPE} {
		run := harness.Record(t, "sh", "-c", "kill -"+name+" $$").Run()
		if run.Signal != want {
			t.Errorf("got %v, want death by %v", run, want)
		}
		wantNotice(t, run.Profile, "killed by SIG"+name)
	}
}

func TestSignalsToGpublameReachTheProgram(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		parallel(t, signal.String(), func(t *testing.T) {
			command := harness.Record(t, cases(t, "life"), "end_in_wait", "never")
			startUntil(t, command, "waiting")
			if err := command.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			run := command.Wait()
			if run.Signal != signal {
				t.Errorf("got %v, want death by %v", run, signal)
			}
			wantSum(t, run.Profile, "syncs", "endless_wait", 1)
		})
	}
}

//gpublame:also race
func TestEachSignalReachesTheProgramOnce(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	command := harness.Record(t, compileLocal(t, "counter", []string{"counter.c"}))
	startUntil(t, command, "waiting")
	gpublame, group := command.Process.Pid, -command.Process.Pid
	for _, receiver := range []int{group, group, gpublame, group, gpublame} {
		time.Sleep(300 * time.Millisecond)
		if err := syscall.Kill(receiver, syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
	}
	time.Sleep(300 * time.Millisecond)
	if err := syscall.Kill(gpublame, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if run := command.Wait(); run.Status != 5 || len(run.Profile.Totals.Notices) > 0 {
		t.Errorf("want 5 interrupts and no notice: %v", run)
	}
}

func TestAClosedStderrChangesNothing(t *testing.T) {
	t.Parallel()
	command := harness.Record(t, "sh", "-c", "exit 7")
	reader, writer, err := os.Pipe()
	if err == nil {
		err = reader.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = writer.Close() }()
	command.Stderr = writer
	if run := command.Run(); run.Status != 7 || run.Profile == nil {
		t.Errorf("got %v, want status 7 and a profile", run)
	}
}

func TestBadInputIsRefusedBeforeTheProgramStarts(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		arguments string
		status    int
		message   string
	}{
		{"", 125, "name the program"},
		{"--nonsense ./app", 125, "--nonsense"},
		{"./absent", 127, "./absent"},
		{"absent-from-path", 127, "absent-from-path"},
		{"app", 127, "./app"},
		{"./orphan", 127, "interpreter"},
		{"./plain", 126, "permission denied"},
		{"./binary", 126, "format"},
		{"/", 126, "directory"},
		{"-o absent/out.pb.gz ./app", 125, "absent/out.pb.gz"},
		{"-o plain/out.pb.gz ./app", 125, "plain/out.pb.gz"},
		{"-o /proc/out.pb.gz ./app", 125, "/proc/out.pb.gz"},
		{"-o . ./app", 125, "folder"},
		{"-o app ./app", 125, "it is the program"},
		{"--keep absent/run.rec ./app", 125, "absent/run.rec"},
		{"--keep gpublame.pb.gz ./app", 125, "both"},
		{"--skip-list absent.txt ./app", 125, "absent.txt"},
		{"--skip-list plain ./app", 125, "plain:2"},
		{"--skip-list binary ./app", 125, "binary"},
		{"--skip-list . ./app", 125, "directory"},
	} {
		parallel(t, test.arguments, func(t *testing.T) {
			folder := t.TempDir()
			harness.WriteFile(t, folder, "app", []byte("#!/bin/sh\necho started\n"))
			harness.WriteFile(t, folder, "binary", []byte("\x7fELF\x00\x00\xff"))
			harness.WriteFile(t, folder, "orphan", []byte("#!/absent\n"))
			if err := os.WriteFile(filepath.Join(folder, "plain"), []byte("cuInit\ncudaFree = nonsense\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			before := listFolder(t, folder)
			run := harness.Record(t, strings.Fields(test.arguments)...).In(folder).Run()
			if run.Status != test.status || run.Stdout != "" || !strings.Contains(run.Stderr, test.message) {
				t.Errorf("got %v; want status %d, and a message with %q", run, test.status, test.message)
			}
			if after := listFolder(t, folder); !slices.Equal(after, before) {
				t.Errorf("the folder holds %q, want %q", after, before)
			}
		})
	}
}

func listFolder(t *testing.T, folder string) []string {
	t.Helper()
	names, err := fs.Glob(os.DirFS(folder), "*")
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func TestAFullDiskIsReportedAfterTheSummary(t *testing.T) {
	t.Parallel()
	run := harness.Record(t, "-o", "/dev/full", cases(t, "calls"), "linked").With("TMPDIR=" + t.TempDir()).Run()
	if run.Status != 125 {
		t.Errorf("got %v, want status 125", run)
	}
	wantText(t, run.Stderr, "linked", "no space left")
}

func TestTheProfileThatIsReplacedIsKept(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	harness.Record(t, "true").In(folder).Succeed()
	first := harness.ReadFile(t, filepath.Join(folder, harness.ProfileName))
	harness.Record(t, "./absent").In(folder).Run()
	if run := harness.Record(t, "false").In(folder).Run(); run.Profile.Totals.Program != "false" {
		t.Errorf("the profile is of %q, want the second run's", run.Profile.Totals.Program)
	}
	if !bytes.Equal(harness.ReadFile(t, filepath.Join(folder, harness.ProfileName+".old")), first) {
		t.Error("the .old file is not the first profile")
	}
	if got, want := listFolder(t, folder), []string{harness.ProfileName, harness.ProfileName + ".old"}; !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestTheProgramOutlivesGpublame(t *testing.T) {
	t.Parallel()
	command := harness.Record(t, "sh", "-c", `echo started; read -r go; "$0" linked && echo finished >&2`, cases(t, "calls"))
	reader, writer := io.Pipe()
	command.Stdin = reader
	startUntil(t, command, "started")
	if err := errors.Join(command.Process.Kill(), writer.Close()); err != nil {
		t.Fatal(err)
	}
	run := command.Wait()
	wantText(t, run.Stderr, "finished")
	if left := listFolder(t, run.Dir); len(left) > 0 {
		t.Errorf("gpublame left %q behind", left)
	}
}

func TestAStaticProgramGetsAnExplanation(t *testing.T) {
	harness.SkipSanitized(t, "needs libc")
	t.Parallel()
	source := "void _start(void) { __asm__(\"movl $60, %eax; xorl %edi, %edi; syscall\"); }"
	program := harness.CompileFiles(t, "static", map[string][]byte{"static.c": []byte(source)}, "-static", "-nostdlib")
	wantNotice(t, harness.Record(t, program).Succeed().Profile, "linked statically")
}

func TestAProfileSaysThatItsDriverWasSimulatedHoweverThatWasFound(t *testing.T) {
	t.Parallel()
	if run := harness.Record(t, cases(t, "causes"), "sets_variables").Succeed(); !run.Profile.Totals.Simulated {
		t.Errorf("it does not say so: %v", run)
	}
}

func TestTheDemoFindsItsPlantedProblems(t *testing.T) {
	harness.Retry(t, func() error {
		run := harness.Gpublame(t, "demo").Timed()
		if !run.Profile.Totals.Simulated {
			t.Error("the profile does not say that it is simulated")
		}
		wantText(t, run.Stderr, "simulated GPU", harness.ProfileName)
		return check(run,
			about("wait", "backward weight_gradients reason=free", 300, 15),
			about("wait", "train_step read_loss convolution reason=blocking_copy", 180, 10),
			about("wait", "save_predictions adam_update reason=pageable_copy", 120, 10),
			about("gpu_idle", "decode_images", 312, 30))
	})
}
