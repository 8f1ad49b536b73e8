package e2e

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
	"gpublame/internal/testkit/harness"
)

var chaosRuns = flag.Int("chaos", 12, "how many seeds TestChaos tries")

const never, chaosStatus = "never", 7

// chaos is one recorded run of chaos.c, and what is done to it.
type chaos struct {
	t       *testing.T
	random  *rand.Rand
	command *harness.Command
	program *os.Process

	ending                         string // one of chosenEndings, or never
	keeps, isLight, profilesItself bool
	killedGpublame, killedProgram  bool
	killedEarly                    bool // perhaps before the program started
	history                        []string
}

// A seed fixes what is done, but not where that lands in the run.
//
//gpublame:also race sanitizers
func TestChaos(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program, plugin := cases(t, "chaos", "-ldl"), library(t, "plugin")
	harness.Record(t, "true").Succeed() // A kill must not land in the library's first build.
	tally, tallying := map[string]int{}, new(sync.Mutex)
	t.Cleanup(func() { t.Logf("runs with each: %v", tally) })
	endings := slices.Sorted(maps.Keys(chosenEndings))
	for seed := range *chaosRuns {
		parallel(t, strconv.Itoa(seed), func(t *testing.T) {
			c := &chaos{t: t, random: rand.New(rand.NewPCG(uint64(seed), 0))}
			defer func() {
				tallying.Lock()
				defer tallying.Unlock()
				for _, deed := range slices.Compact(slices.Sorted(slices.Values(c.history))) {
					tally[deed]++
				}
				if t.Failed() {
					t.Logf("after %q", c.history)
				}
			}()
			arguments := []string{"mixed", strconv.Itoa(seed), plugin, "0", "0", "exit"}
			alone := harness.Bare(t, program, arguments...).Start()
			if c.ending = endings[c.random.IntN(len(endings))]; c.random.IntN(10) == 0 {
				c.ending = never
			}
			arguments[5], c.history = c.ending, append(c.history, "ending "+c.ending)
			if c.maybe(2, "full rings") {
				var layout *shared.Layout
				arguments[3], arguments[4] = fmt.Sprint(unsafe.Offsetof(layout.Chunk_taken)), fmt.Sprint(len(layout.Chunk_taken))
			}
			c.check(c.run(append([]string{program}, arguments...)), alone.Wait())
		})
	}
}

func (c *chaos) maybe(oneIn int, what string) bool {
	if c.random.IntN(oneIn) != 0 {
		return false
	}
	c.history = append(c.history, what)
	return true
}

func (c *chaos) pause(most time.Duration) { time.Sleep(time.Duration(c.random.Int64N(int64(most)))) }

func (c *chaos) run(program []string) harness.Result {
	t := c.t
	if c.keeps = c.maybe(2, "--keep"); c.keeps {
		program = append([]string{"--keep", "run.rec"}, program...)
	}
	if c.ending == never && c.maybe(2, "--every") {
		program = append([]string{"--every", "1h"}, program...)
	}
	if c.isLight = c.maybe(5, "--light"); c.isLight {
		program = append([]string{"--light"}, program...)
	}
	c.command = harness.Record(t, program...)
	c.command.With("TMPDIR=" + c.command.Dir)
	if c.profilesItself = c.maybe(4, "own profiler"); c.profilesItself {
		c.command.With("CUPTI_PATH=" + harness.Simulation(t).LinkCUPTI()[0])
	}
	// In a session of its own, the kernel throws a SIGTSTP away.
	if c.maybe(2, "a shell's job") {
		c.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	stdin, input := pipe(t)
	reader, stdout := pipe(t)
	c.command.Stdin, c.command.Stdout = stdin, stdout
	c.command.Start()
	_ = stdout.Close()
	// The deadline is for a program that has outlived gpublame.
	_ = reader.SetReadDeadline(time.Now().Add(2 * time.Minute))
	output := bufio.NewReader(reader)
	if c.killedEarly = c.maybe(12, "gpublame killed at its start"); c.killedEarly {
		c.pause(60 * time.Millisecond)
		c.killedGpublame = c.command.Process.Kill() == nil
	}
	if line, _ := output.ReadString('\n'); line != "" {
		pid, _ := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(line, "pid=")))
		c.program, _ = os.FindProcess(pid)
		_ = input.Close()
		for range c.random.IntN(4) {
			c.pause(50 * time.Millisecond)
			c.strike()
		}
		if c.ending == never {
			c.endAsASchedulerDoes()
		}
	}
	printed, err := io.ReadAll(output)
	if err != nil {
		t.Fatalf("the program hangs: %v", err)
	}
	if c.maybe(8, "gpublame killed at its end") {
		c.pause(20 * time.Millisecond)
		c.killedGpublame = c.command.Process.Kill() == nil
	}
	run := c.command.Wait()
	run.Stdout = string(printed)
	return run
}

// endAsASchedulerDoes sends the job a SIGTERM that the program survives, and then a SIGKILL.
func (c *chaos) endAsASchedulerDoes() {
	job := -c.command.Process.Pid
	_ = syscall.Kill(job, syscall.SIGTERM)
	if !c.killedGpublame {
		eventually(c.t, "there is a profile", func() bool { return len(c.profiles()) > 0 })
		c.pause(20 * time.Millisecond)
	}
	_ = syscall.Kill(job, syscall.SIGKILL)
	for _, path := range c.profiles() {
		if p := harness.ReadProfile(c.t, path); !c.killedProgram && !p.Totals.Notices.Has(event.Truncated) {
			c.t.Errorf("%s does not say that the run went on: %q", path, p.Totals.Notices)
		}
	}
	c.killedGpublame, c.killedProgram = true, true
}

func (c *chaos) profiles() []string {
	paths, _ := filepath.Glob(filepath.Join(c.command.Dir, "gpublame*.pb.gz"))
	return paths
}

func (c *chaos) strike() {
	toGpublame := func(signal syscall.Signal) { _ = c.command.Process.Signal(signal) }
	toProgram := func(signal syscall.Signal) { _ = c.program.Signal(signal) }
	toJob := func(signal syscall.Signal) { _ = syscall.Kill(-c.command.Process.Pid, signal) }
	stop := func(to func(syscall.Signal), signal syscall.Signal) {
		to(signal)
		c.pause(40 * time.Millisecond)
		to(syscall.SIGCONT)
	}
	switch {
	case c.maybe(7, "gpublame killed"):
		c.killedGpublame = true
		toGpublame(syscall.SIGKILL)
		// The kernel hangs up on a shell's job that is stopped as it loses its leader.
		if c.command.SysProcAttr.Setpgid {
			_ = unix.Waitid(unix.P_PID, c.command.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
		}
	case c.maybe(6, "program killed"):
		c.killedProgram = true
		toProgram(syscall.SIGKILL)
	case c.maybe(10, "job terminated"):
		c.killedProgram = true
		toJob(syscall.SIGTERM)
	case c.maybe(3, "gpublame stopped"):
		stop(toGpublame, syscall.SIGSTOP)
	case c.maybe(3, "program stopped"):
		stop(toProgram, syscall.SIGSTOP)
	case c.maybe(2, "job stopped"):
		stop(toJob, syscall.SIGSTOP)
	case c.maybe(1, "job suspended"):
		stop(toJob, syscall.SIGTSTP)
	}
}

func (c *chaos) check(run, alone harness.Result) {
	t := c.t
	if alone.Status != chaosStatus {
		t.Fatal(alone)
	}
	_, want, _ := strings.Cut(alone.Stdout, "\n")
	finished := run.Stdout == want
	if !finished && (!c.killedProgram || !strings.HasPrefix(want, run.Stdout)) && (!c.killedEarly || c.program != nil) {
		t.Errorf("recorded: %v\nalone: %v", run, alone)
	}
	diedOfUs := run.Signal == syscall.SIGKILL && c.killedGpublame || (run.Signal == syscall.SIGKILL || run.Signal == syscall.SIGTERM) && c.killedProgram
	asChosen := run.Signal == chosenEndings[c.ending] && (run.Signal != 0 || run.Status == chaosStatus)
	if !diedOfUs && !asChosen || !c.killedGpublame && run.Profile == nil {
		t.Fatalf("got %v; want the ending %s, and a profile", run, c.ending)
	}
	eventually(t, "no process is left", func() bool { return !groupLives(c.command.Process.Pid) })
	if len(c.profiles()) > 1 {
		t.Errorf("want one profile, got %q", c.profiles())
	}
	for _, name := range listFolder(t, run.Dir) {
		if !slices.Contains(c.profiles(), filepath.Join(run.Dir, name)) && (name != "run.rec" || !c.keeps) {
			t.Errorf("%s was left behind", name)
		}
	}
	if run.Profile != nil && !diedOfUs {
		c.checkSyncs(run, int64(alone.Printed(t, "syncs")))
		if !c.isLight && !c.profilesItself {
			wantSum(t, run.Profile, "gpu_time", "last_work", 1e6)
		}
	}
	recording := filepath.Join(run.Dir, "run.rec")
	if _, err := os.Stat(recording); c.keeps && (err == nil || !c.killedGpublame) {
		replayed := harness.Gpublame(t, "report", "--format", "pprof", "-o", harness.ProfileName, recording).Succeed().Profile
		if !c.killedGpublame {
			wantSum(t, replayed, "wait", "", run.Profile.Sum("wait", ""))
		}
	}
}

// checkSyncs wants each to be in the profile, or counted as lost.
func (c *chaos) checkSyncs(run harness.Result, made int64) {
	var lost int64
	for _, loss := range run.Profile.Totals.Losses {
		if strings.Contains(loss.Plural(), "rings were full") {
			lost = loss.Count
			c.history = append(c.history, "records lost")
			wantText(c.t, run.Stderr, "lost")
		}
	}
	// One whose stack was lost has only its call.
	named, all := run.Profile.Sum("syncs", "counted_sync"), run.Profile.Sum("syncs", "cuStreamSynchronize")
	if named > made || all+lost < made || !slices.Contains(c.history, "full rings") && named != made {
		c.t.Errorf("of %d syncs, %d have their stack, and %d records were lost:\n%s", made, named, lost, run.Profile.Dump("syncs", ""))
	}
}

func groupLives(group int) bool {
	entries, _ := os.ReadDir("/proc")
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			return false
		}
		id, _ := unix.Getpgid(pid)
		return id == group && !strings.HasPrefix(procStatus(pid, "State"), "Z")
	})
}
