package target

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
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

// pending returns the signals that it has been sent.
func (w *witness) pending() signalSet {
	if w == nil {
		return 0
	}
	bits, _ := strconv.ParseUint(strings.Join(readStatus(strconv.Itoa(w.process.Pid))["ShdPnd"], ""), 16, 64)
	return signalSet(bits)
}

func (w *witness) stop() {
	if w != nil {
		_ = w.process.Kill()
		_, _ = w.process.Wait()
		_ = w.input.Close()
	}
}

func isWitness(pid string) bool {
	command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	return string(command) == "cat\x00"
}
