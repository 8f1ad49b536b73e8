package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpublame/internal/diagnosis"
	"gpublame/internal/testkit/harness"
)

// mpiProgram builds testdata/programs/ranks.c. GPUBLAME_TEST_MPI=1 forbids skipping.
func mpiProgram(t *testing.T) string {
	t.Helper()
	harness.Slow(t)
	flags, err := exec.Command("mpicc.openmpi", "--showme").Output()
	if _, missing := exec.LookPath("mpirun.openmpi"); err != nil || missing != nil {
		const why = "needs Open MPI's mpirun and headers: Debian's openmpi-bin and libopenmpi-dev"
		if os.Getenv("GPUBLAME_TEST_MPI") == "1" {
			t.Fatal(why)
		}
		t.Skip(why)
	}
	return harness.Compile(t, "ranks.c", append(strings.Fields(string(flags))[1:], harness.Simulation(t).LinkDriver()...)...)
}

// mpirun starts four ranks on this machine, which talk through shared memory and have a GPU each.
func mpirun(t *testing.T, command ...string) *harness.Command {
	flags := []string{"-n", "4", "--oversubscribe", "--bind-to", "none", "--mca", "btl", "self,vader", "--mca", "pml", "ob1", "--mca", "plm", "isolated"}
	return harness.Bare(t, "mpirun.openmpi", append(flags, command...)...).
		With("GPUBLAME_SIM_DEVICES=4", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
}

func ranksIn(t *testing.T, folder string, files ...string) *diagnosis.Ranks {
	t.Helper()
	return reportOf(t, folder, files...).Ranks
}

func checkRanks(got *diagnosis.Ranks, balance diagnosis.Balance, late []int, function string) error {
	if got == nil || got.Balance != balance || !slices.Equal(got.Late, late) || (len(got.Causes) == 0) != (function == "") || function != "" && got.Causes[0].Function != function {
		return fmt.Errorf("ranks = %+v, want %s, with the late ranks %v and the cause %q", got, balance, late, function)
	}
	return nil
}

func wantFiles(t *testing.T, folder string, want ...string) {
	t.Helper()
	got, _ := filepath.Glob(filepath.Join(folder, "*"))
	for i := range got {
		got[i] = filepath.Base(got[i])
	}
	if !slices.Equal(got, want) {
		t.Errorf("files = %q, want %q", got, want)
	}
}

var fourProfiles = []string{"gpublame.r0.pb.gz", "gpublame.r1.pb.gz", "gpublame.r2.pb.gz", "gpublame.r3.pb.gz"}

func TestTheLateRankIsNamedUnderOpenMPI(t *testing.T) {
	run := mpirun(t, harness.Binary(t), "record", mpiProgram(t), "host", "kernel", "2").Timed()
	wantFiles(t, run.Dir, fourProfiles...)
	wantText(t, run.Stderr, "Next: gpublame report gpublame.r*.pb.gz")
	if reports := strings.Count(run.Stderr, " ran for "); reports != 1 {
		t.Errorf("%d ranks printed a report, want 1:\n%s", reports, run.Stderr)
	}
	if err := checkRanks(ranksIn(t, run.Dir), diagnosis.LateRank, []int{2}, "decode_large_images"); err != nil {
		t.Error(err)
	}
	for _, format := range []string{"text", "html"} {
		printed := harness.Gpublame(t, append([]string{"report", "--format", format}, fourProfiles...)...).In(run.Dir).Succeed().Stdout
		wantText(t, printed, "Rank 2 of 4 is late", "ncclDevKernel_AllReduce", "decode_large_images")
	}
}

func TestEachKindOfImbalanceUnderOpenMPI(t *testing.T) {
	program := mpiProgram(t)
	for _, c := range []struct {
		arguments string
		balance   diagnosis.Balance
		late      []int
		function  string
	}{
		{"host host 1", diagnosis.LateRank, []int{1}, "decode_large_images"},
		{"gpu kernel 3", diagnosis.LateRank, []int{3}, "forward"},
		{"turns kernel", diagnosis.SharedCause, nil, "tidy_up"},
		{"none kernel", diagnosis.Balanced, nil, ""},
	} {
		t.Run(c.arguments, func(t *testing.T) {
			harness.Retry(t, func() error {
				run := mpirun(t, append([]string{harness.Binary(t), "record", program}, strings.Fields(c.arguments)...)...).Timed()
				return checkRanks(ranksIn(t, run.Dir, "."), c.balance, c.late, c.function)
			})
		})
	}
}

func TestRanksAreComparedWithinOneProfile(t *testing.T) {
	job := mpirun(t, mpiProgram(t), "host", "kernel", "3")
	run := harness.Record(t, job.Args...).With(job.Env...).Timed()
	wantText(t, run.Stderr, "Rank 3 of 4 is late", "decode_large_images")
}

func TestEveryRankHasAProfileAfterAnAbortUnderOpenMPI(t *testing.T) {
	run := mpirun(t, harness.Binary(t), "record", mpiProgram(t), "abort", "host", "1").Run()
	if run.Status != 3 {
		t.Errorf("want the status of MPI_Abort, 3: %v", run)
	}
	for _, name := range fourProfiles {
		// mpirun may end before the profiles of the ranks that it has killed are written.
		awaitFile(t, filepath.Join(run.Dir, name))
		if got := harness.ReadProfile(t, filepath.Join(run.Dir, name)).Sum("launches", "forward"); got < 10 {
			t.Errorf("%s has %d launches, want the 10 before the abort", name, got)
		}
	}
}

// A rank says that it is ready, and then which signals it gets, until one is SIGTERM.
const signalledRank = `trap 'echo usr1' USR1; trap 'exit 7' TERM; env | grep STAND_IN; echo $PPID >ready.new; mv ready.new ready; while :; do sleep 0.02 & wait; done`

func TestARankGetsEachSignalOnceAndOutlivesAKill(t *testing.T) {
	harness.Slow(t)
	for name, c := range map[string]struct {
		send func(started, worker int) []int
		end  syscall.Signal
	}{
		"to the process": {func(started, _ int) []int { return []int{started} }, syscall.SIGTERM},
		"to both":        {func(started, worker int) []int { return []int{started, worker} }, syscall.SIGTERM},
		"to the group":   {func(started, _ int) []int { return []int{-started} }, syscall.SIGKILL},
	} {
		parallel(t, name, func(t *testing.T) {
			rank := harness.Record(t, "sh", "-c", signalledRank).With("PMI_RANK=1", "PMI_SIZE=2").Start()
			ready := filepath.Join(rank.Dir, "ready")
			awaitFile(t, ready)
			worker, _ := strconv.Atoi(strings.TrimSpace(string(harness.ReadFile(t, ready))))
			for _, number := range []syscall.Signal{syscall.SIGUSR1, c.end} {
				for _, pid := range c.send(rank.Process.Pid, worker) {
					_ = syscall.Kill(pid, number)
				}
				time.Sleep(time.Second)
			}
			run := rank.Wait()
			if run.Stdout != "usr1\n" || c.end == syscall.SIGTERM && run.Status != 7 || c.end == syscall.SIGKILL && run.Signal != c.end {
				t.Errorf("want one SIGUSR1, and the program's own end: %v", run)
			}
			wantFiles(t, run.Dir, "gpublame.r1.pb.gz", "ready")
		})
	}
}

func TestOutputNamesUnderLaunchers(t *testing.T) {
	host, _ := os.Hostname()
	const batch = "SLURM_JOB_ID=1 SLURM_NTASKS=8 "
	for _, c := range []struct{ settings, flags, want string }{
		{batch + "SLURM_PROCID=0", "-o x.pb.gz", "x.pb.gz"},
		{batch + "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=8", "-o x.pb.gz --keep x.rec", "x.r0.pb.gz x.r0.rec"},
		{"PMI_RANK=5 PMI_SIZE=8", "-o {host}-{rank}.pb.gz --keep {{rank}}.rec", host + "-5.pb.gz {rank}.r5.rec"},
		{"RANK=1 LOCAL_RANK=1 WORLD_SIZE=2", "", "gpublame.r1.pb.gz"},
	} {
		parallel(t, c.want, func(t *testing.T) {
			run := harness.Record(t, append(strings.Fields(c.flags), "true")...).With(strings.Fields(c.settings)...).Succeed()
			wantFiles(t, run.Dir, strings.Fields(c.want)...)
		})
	}
	traced := harness.Gpublame(t, "trace", "-o", "calls.log", "true").With("PMI_RANK=5").Succeed()
	wantFiles(t, traced.Dir, "calls.r5.log")
	run := harness.Record(t, "-o", "{node}.pb.gz", "touch", "ran").Run()
	wantText(t, run.String(), "exit status 125", "{node} in the name {node}.pb.gz is no placeholder")
	wantFiles(t, run.Dir)
}

func TestTheLabelIsTheLaunchersRankAndNotTheNodes(t *testing.T) {
	t.Parallel()
	run := harness.Record(t, scenesProgram(t), "split").With("RANK=0", "WORLD_SIZE=2", "PMI_RANK=5", "PMI_SIZE=16").Succeed()
	p := harness.ReadProfile(t, filepath.Join(run.Dir, "gpublame.r5.pb.gz"))
	if all, own := p.Sum("launches", ""), p.Sum("launches", "rank=r5"); all == 0 || own != all {
		t.Errorf("%d of %d launches have the label r5", own, all)
	}
}
