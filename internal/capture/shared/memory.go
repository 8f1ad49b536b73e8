// Package shared is the collector's end of the memory that a recorded process
// shares with it: the rings that it reads, and the unwind rules that it writes.
// The process can scribble on all of it, so nothing read here is trusted to be
// in range, and the process can die at any point, so nothing waits for it.
package shared

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

//go:generate sh generate.sh

// Memory is one process's mapping.
type Memory struct {
	*Layout
	mapping []byte
	// The process's mapping keeps a lock alive on its own open file, so being
	// able to lock this one means that it has exited, or called exec.
	witness int
	// The name is written once, before the memory is sent.
	program     [len(Status{}.Program)]byte
	overwritten bool
}

// Map takes over the descriptor that a process has sent.
func Map(fd int) (*Memory, error) {
	defer func() { _ = unix.Close(fd) }()
	const size = int(unsafe.Sizeof(Layout{}))
	var status unix.Stat_t
	if err := unix.Fstat(fd, &status); err != nil || status.Size != int64(size) {
		return nil, errors.New("its shared memory has the wrong size")
	}
	// Memory that could shrink would fault when read.
	if seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err != nil || seals&unix.F_SEAL_SHRINK == 0 {
		return nil, errors.New("its shared memory is not sealed")
	}
	if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, fmt.Errorf("cannot lock its shared memory: %w", err)
	}
	witness, err := unix.Open(fmt.Sprintf("/proc/self/fd/%d", fd), unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot reopen its shared memory through /proc: %w", err)
	}
	mapping, err := unix.Mmap(witness, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_NORESERVE)
	if err != nil {
		_ = unix.Close(witness)
		return nil, fmt.Errorf("cannot map its shared memory: %w", err)
	}
	layout := (*Layout)(unsafe.Pointer(&mapping[0]))
	m := &Memory{Layout: layout, mapping: mapping, witness: witness}
	// Zeros follow the name, unless it has been written over already.
	copy(m.program[:len(m.program)-1], unix.ByteSliceToString(layout.Status.Program[:]))
	return m, nil
}

// Abandoned reports whether the process can write no more.
func (m *Memory) Abandoned() bool {
	return unix.Flock(m.witness, unix.LOCK_SH|unix.LOCK_NB) == nil
}

// Overwritten reports whether the process has been caught writing at random here.
// Reading on could make up threads and names without end.
func (m *Memory) Overwritten() bool {
	m.overwritten = m.overwritten || m.Status.Program != m.program
	return m.overwritten
}

// Close unmaps the memory.
func (m *Memory) Close() {
	m.Layout = nil
	_ = unix.Munmap(m.mapping)
	_ = unix.Close(m.witness)
}
