package target

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Descendant is a process whose exit status goes to another.
type Descendant struct{ pid, pidfd int }

// Watch must come while the process lives.
func Watch(pid int) Descendant {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		pidfd = -1
	}
	return Descendant{pid, pidfd}
}

// Close releases the descriptor.
func (d Descendant) Close() { _ = unix.Close(d.pidfd) }

// Outcome is a success unless the process is known to have ended in another way. /proc tells
// until its parent has waited for it; from then on only a pidfd does, since Linux 6.15.
func (d Descendant) Outcome() Outcome {
	// These count from the field after the name.
	const flagsField, exitCodeField, exiting = 6, 49, 4
	if fields := statFields("/proc/" + strconv.Itoa(d.pid) + "/stat"); len(fields) > exitCodeField {
		flags, _ := strconv.ParseUint(fields[flagsField], 10, 64)
		if status, _ := strconv.ParseUint(fields[exitCodeField], 10, 32); flags&exiting != 0 && status != 0 {
			return Outcome{unix.WaitStatus(status)}
		}
	}
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	if unix.IoctlPidfdInfo(d.pidfd, &info) != nil || info.Mask&unix.PIDFD_INFO_EXIT == 0 {
		return Outcome{}
	}
	return Outcome{unix.WaitStatus(info.Exit_code)}
}

// statFields returns those after the name, or none if the file cannot be read.
func statFields(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
}
