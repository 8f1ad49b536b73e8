package target

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gpublame/internal/symbols/elffile"
)

// Cause says why no library can be preloaded into a program.
type Cause string

// The causes. Each follows a program's name.
const (
	static     Cause = "is linked statically"
	foreign    Cause = "is a 32-bit program"
	privileged Cause = "is set-user-ID or set-group-ID"
	capable    Cause = "has file capabilities"
	otherUser  Cause = "runs as another user"
)

// obstacle is a program that the library cannot get into.
type obstacle struct {
	name  string
	cause Cause
}

// mayHideCUDA is false for a kind of program that launchers and shell tools often
// are, and that can hardly load the driver.
func (o obstacle) mayHideCUDA() bool { return o.cause != static && o.cause != foreign }

// obstacle returns that of the program, or of a script's interpreter, if there is one.
func (p Program) obstacle() (obstacle, bool) {
	const mostInterpreters = 4 // as in the kernel
	path := p.Path
	for range mostInterpreters {
		if interpreter := interpreterOf(startOf(path)); interpreter != "" {
			path = interpreter
		}
	}
	cause := causeInFile(path)
	return obstacle{filepath.Base(path), cause}, cause != ""
}

func startOf(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	start := make([]byte, 256)
	size, _ := file.Read(start)
	return start[:size]
}

func interpreterOf(start []byte) string {
	line, _, _ := bytes.Cut(start, []byte("\n"))
	if command, isScript := bytes.CutPrefix(line, []byte("#!")); isScript {
		for word := range bytes.FieldsSeq(command) {
			return string(word)
		}
	}
	return ""
}

func causeInFile(path string) Cause {
	if cause := privilegeOf(path); cause != "" {
		return cause
	}
	if bytes.HasPrefix(startOf(path), []byte(elf.ELFMAG+"\x01")) {
		return foreign
	}
	file, err := elffile.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	// The loader has no interpreter either, but can be run as a program, and preloads.
	if file.Segment(elf.PT_INTERP).Size == 0 && !hasSoname(file) {
		return static
	}
	return ""
}

func hasSoname(file *elffile.File) bool {
	for entries := file.Segment(elf.PT_DYNAMIC).At(0); entries.More(); entries.Skip(8) {
		if elf.DynTag(entries.Uint(8)) == elf.DT_SONAME {
			return true
		}
	}
	return false
}

// privilegeOf goes by whether running the file would change our rights.
func privilegeOf(path string) Cause {
	var status unix.Stat_t
	var filesystem unix.Statfs_t
	if errors.Join(unix.Stat(path, &status), unix.Statfs(path, &filesystem)) != nil || filesystem.Flags&unix.ST_NOSUID != 0 {
		return ""
	}
	if size, _ := unix.Getxattr(path, "security.capability", nil); size > 0 && os.Getuid() != 0 {
		return capable
	}
	const setGroup = unix.S_ISGID | unix.S_IXGRP
	if barred, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); barred != 1 &&
		(status.Mode&unix.S_ISUID != 0 && int(status.Uid) != os.Getuid() || status.Mode&setGroup == setGroup && int(status.Gid) != os.Getgid()) {
		return privileged
	}
	return ""
}
