package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gpublame/internal/testkit/harness"
)

// terminal is an interactive shell on a pseudo-terminal.
type terminal struct {
	t      *testing.T
	keys   *os.File
	shell  *harness.Command
	screen []byte
	seen   int
}

func (s *terminal) control(request func(fd int) error) {
	connection, err := s.keys.SyscallConn()
	if err == nil {
		_ = connection.Control(func(fd uintptr) { err = request(int(fd)) })
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func openTerminal(t *testing.T) *terminal {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("there is no bash")
	}
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("there are no pseudo-terminals:", err)
	}
	s := &terminal{t: t, keys: keys, shell: harness.Bare(t, "bash", "--norc", "--noediting", "-ib").With("PS1=prompt>", "HISTFILE=", "LC_ALL=C")}
	var line *os.File
	s.control(func(fd int) error {
		number, _ := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		if err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err == nil {
			line, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
		}
		return err
	})
	s.shell.Stdin, s.shell.Stdout, s.shell.Stderr, s.shell.SysProcAttr.Setctty = line, line, line, true
	s.shell.Start()
	_ = line.Close()
	t.Cleanup(func() {
		// The shell passes the hang-up on to its jobs.
		_ = keys.Close()
		s.shell.Wait()
	})
	return s.expect("prompt>")
}

func (s *terminal) press(keys string) *terminal {
	if _, err := s.keys.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
	return s
}

func (s *terminal) expect(text string) *terminal {
	s.t.Helper()
	_ = s.keys.SetReadDeadline(time.Now().Add(time.Minute))
	for buffer := make([]byte, 4096); ; {
		if at := bytes.Index(s.screen[s.seen:], []byte(text)); at >= 0 {
			s.seen += at + len(text)
			return s
		}
		size, err := s.keys.Read(buffer)
		if s.screen = append(s.screen, buffer[:size]...); err != nil {
			s.t.Fatalf("no %q came (%v) at the end of:\n%s", text, err, s.screen)
		}
	}
}

// settle leaves time for a signal that was wrongly passed on to arrive.
func (s *terminal) settle() *terminal {
	time.Sleep(200 * time.Millisecond)
	return s
}

func (s *terminal) resume() *terminal { return s.press("fg\n").expect("converse").settle() }

// Each script runs without gpublame too, which shows that it asks for no more than the usual.
func TestJobControlWorksAsItDoesAlone(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	const interrupt, suspend, calm = "\x03", "\x1a", "interrupts=0 resizes=0."
	stopAndGo := func(s *terminal) {
		s.press(suspend).expect("Stopped").resume().press("\n").expect(calm)
	}
	for name, test := range map[string]struct {
		habit, ending string
		script        func(s *terminal)
	}{
		"Ctrl-C and a resize": {"plain", "", func(s *terminal) {
			s.press(interrupt).settle().press(interrupt).settle()
			s.control(func(fd int) error { return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 30, Col: 90}) })
			s.settle().press("\n").expect("interrupts=2 resizes=1.")
		}},
		"Ctrl-Z twice": {"plain", "", func(s *terminal) { stopAndGo(s); stopAndGo(s) }},
		"Ctrl-Z is ignored": {"never_stops", "", func(s *terminal) {
			s.press(suspend).settle().press("\n").expect(calm)
		}},
		"Ctrl-Z is handled": {"tidies_up", "", func(s *terminal) {
			s.press(suspend).expect("tidied").expect("Stopped").resume().press("\n").expect(calm)
		}},
		"it suspends itself": {"plain", "", func(s *terminal) {
			s.press("suspend\n").expect("Stopped").press("fg\n").expect(calm)
		}},
		"it reads in the background": {"plain", " &", func(s *terminal) {
			s.expect("Stopped").resume().press("\n").expect(calm)
		}},
		"it leads a group": {"leads_a_group", "", func(s *terminal) {
			s.press("\n").expect(calm)
			stopAndGo(s)
			s.press(interrupt).settle().press("\n").expect("interrupts=1 ")
		}},
	} {
		for way, prefix := range map[string]string{"alone": "", "recorded": harness.Binary(t) + " record "} {
			parallel(t, name+" "+way, func(t *testing.T) {
				s := openTerminal(t)
				s.press(prefix + cases(t, "terminal") + " converse " + test.habit + test.ending + "\n").expect("ready")
				test.script(s)
				s.press("quit\n").expect("prompt>").press("echo status=$?\n").expect("status=3")
				if prefix != "" && harness.ReadProfile(t, filepath.Join(s.shell.Dir, harness.ProfileName)).Sum("syncs", "converse") == 0 {
					t.Error("the profile lacks the program's syncs")
				}
			})
		}
	}
}

func TestEveryKindOfSignalIsPassedOnOnce(t *testing.T) {
	t.Parallel()
	command := harness.Record(t, cases(t, "terminal"), "list_signals")
	_, input, output := startWithInput(t, command)
	// Go tells of signals that come at once by their numbers, so a SIGCONT straight after a stop could seem to be before it.
	for _, signal := range []syscall.Signal{
		unix.SIGQUIT, unix.SIGABRT, unix.SIGSEGV, unix.SIGUSR1, unix.SIGALRM, unix.SIGTSTP, unix.SIGWINCH, unix.SIGCONT, unix.SIGXCPU, unix.SIGPWR, 40,
	} {
		for _, receiver := range []int{command.Process.Pid, -command.Process.Pid} {
			send(t, receiver, signal)
			if got, _ := output.ReadString('\n'); got != fmt.Sprintln(int(signal)) {
				t.Fatalf("after signal %d to %d, the program got %q", signal, receiver, got)
			}
		}
	}
	const firstRealTime = 34
	send(t, -command.Process.Pid, firstRealTime)
	_ = input.Close()
	rest, _ := io.ReadAll(output)
	if run := command.Wait(); run.Status != 0 || string(rest) != fmt.Sprintln(firstRealTime) || run.Profile == nil {
		t.Errorf("got %v, and the signals %q; want success, and only the last", run, rest)
	}
}

func TestABurstOfSignalsToTheGroupIsNotRepeated(t *testing.T) {
	t.Parallel()
	const burst, queued = 30, syscall.Signal(40)
	harness.Retry(t, func() error {
		command := harness.Record(t, cases(t, "terminal"), "list_signals")
		_, input, output := startWithInput(t, command)
		for i := range burst {
			send(t, -command.Process.Pid, queued)
			time.Sleep(time.Duration(i) * time.Millisecond)
		}
		time.Sleep(300 * time.Millisecond)
		_ = input.Close()
		got, _ := io.ReadAll(output)
		if run := command.Wait(); bytes.Count(got, []byte("\n")) != burst {
			return fmt.Errorf("the program got %d signals, want %d: %v", bytes.Count(got, []byte("\n")), burst, run)
		}
		return nil
	})
}

// As a debugger or a throttle does.
func TestAProgramThatIsStoppedByItsOwnNumberDoesNotStopGpublame(t *testing.T) {
	t.Parallel()
	command := harness.Record(t, cases(t, "terminal"), "converse", "plain")
	program, input, _ := startWithInput(t, command)
	send(t, program, unix.SIGSTOP)
	eventually(t, "the program stops", func() bool { return isStopped(program) })
	time.Sleep(100 * time.Millisecond)
	send(t, program, unix.SIGCONT)
	_ = input.Close()
	if run := command.Wait(); run.Status != 3 || run.Profile == nil {
		t.Errorf("got %v, want status 3 and a profile", run)
	}
}

func TestTheProgramInheritsSignalsAndClosedDescriptors(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"all", "none"} {
		launcher := []string{hazards(t), "bequeath", setting}
		program := []string{hazards(t), "show_inheritance"}
		alone := harness.Bare(t, launcher[0], append(launcher[1:], program...)...).Succeed().Stdout
		wantText(t, alone, map[string]string{"all": "SIGTERM is ignored and blocked", "none": "SIGTERM is not ignored and not blocked"}[setting])
		run := harness.Bare(t, launcher[0], append(append(launcher[1:], harness.Binary(t), "record"), program...)...).Succeed()
		if run.Stdout != alone {
			t.Errorf("recorded:\n%s\nalone:\n%s", run.Stdout, alone)
		}
	}
}

func TestAPipeEndsWhenTheProgramClosesIt(t *testing.T) {
	t.Parallel()
	reader, writer := pipe(t)
	command := harness.Record(t, "sh", "-c", "echo pid=$$; exec >&- 3>&-; read -r line; exit 3")
	command.ExtraFiles = []*os.File{writer}
	_, input, output := startWithInput(t, command)
	_ = writer.Close()
	_, _ = io.ReadAll(io.MultiReader(output, reader))
	_ = input.Close()
	if run := command.Wait(); run.Status != 3 {
		t.Errorf("got %v, want status 3", run)
	}
}
