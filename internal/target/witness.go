package target

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
)

// witness is an idle process in gpublame's group, with every signal blocked. One
// that is pending there was sent to the whole group or job, as by Ctrl-C or a
// scheduler. Go does not tell a handler who sent a signal.
type witness struct {
	process *os.Process
	input   *os.File // its end comes with ours, even if we are killed
}

// startWitness returns nil if it cannot, and such a witness sees nothing.
func startWitness() *witness {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer func() { _ = reader.Close() }()
	cat := "/bin/cat"
	if _, err := exec.LookPath(cat); err != nil {
		cat, _ = exec.LookPath("cat")
	}
	// It must hold none of the program's descriptors.
	files := []uintptr{reader.Fd(), reader.Fd(), reader.Fd()}
	for _, fd := range inheritedDescriptors() {
		for len(files) <= fd {
			files = append(files, noFile)
		}
	}
	pid, err := forkExecBlocking(everySignal, cat, []string{"cat"}, &syscall.ProcAttr{Files: files, Sys: inJobGroup()})
	if err != nil {
		_ = writer.Close()
		return nil
	}
	// Unlike its number, this handle cannot come to mean another process.
	process, _ := os.FindProcess(pid)
	return &witness{process, writer}
}

var sharedPending = regexp.MustCompile(`(?m)^ShdPnd:\s*([0-9a-f]+)$`)

// pending returns the signals that it has been sent.
func (w *witness) pending() signalSet {
	if w == nil {
		return 0
	}
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(w.process.Pid) + "/status")
	match := sharedPending.FindSubmatch(status)
	if match == nil {
		return 0
	}
	bits, _ := strconv.ParseUint(string(match[1]), 16, 64)
	return signalSet(bits)
}

func (w *witness) stop() {
	if w != nil {
		_ = w.process.Kill()
		_, _ = w.process.Wait()
		_ = w.input.Close()
	}
}
