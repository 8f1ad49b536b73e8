package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gpublame/internal/testkit/harness"
)

// player is a workload that runs one round when told to. All are started together
// and take turns, so that a machine whose speed drifts treats them alike.
//
// OVERHEAD_TURNS names a folder with two pipes. When it is ready, and after each
// round, the workload writes its pid and its seconds to "done", and reads a byte
// from "go".
type player struct {
	t          testing.TB
	command    *harness.Command
	goes, done *os.File
	pid        int // of the workload, which a profiler may have started
	rounds     []float64
}

func startPlayer(t testing.TB, command *harness.Command) *player {
	folder := t.TempDir()
	pipe := func(name string) *os.File {
		path := filepath.Join(folder, name)
		if err := unix.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	p := &player{t: t, goes: pipe("go"), done: pipe("done")}
	// Pools of spinning threads would make the players' start-up take minutes.
	p.command = command.With("OVERHEAD_TURNS="+folder, "PYTHONHASHSEED=0", "OMP_NUM_THREADS=1").Start()
	return p
}

func (p *player) await() (seconds float64) {
	_ = p.done.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := fmt.Fscanln(p.done, &p.pid, &seconds); err != nil {
		p.t.Fatalf("%s: %v\n%v", p.command, err, p.kill())
	}
	return seconds
}

func (p *player) release() {
	if _, err := p.goes.Write([]byte{0}); err != nil {
		p.t.Fatal(err)
	}
}

func (p *player) play() {
	p.release()
	p.rounds = append(p.rounds, p.await())
}

// pin keeps the workload's main thread on one processor: they differ in speed.
func (p *player) pin() {
	var allowed, one unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed)
	for cpu := 0; cpu < 1024; cpu++ {
		if allowed.IsSet(cpu) {
			one.Zero()
			one.Set(cpu)
		}
	}
	if err := unix.SchedSetaffinity(p.pid, &one); err != nil {
		p.t.Fatal(err)
	}
}

// kill spares the time that a peer takes to write its file.
func (p *player) kill() harness.Result {
	if p.pid != 0 {
		_ = syscall.Kill(p.pid, syscall.SIGKILL)
	}
	_ = p.command.Cancel()
	p.command.WaitDelay = time.Second
	return p.command.Wait()
}
