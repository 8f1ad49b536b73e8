package shared

import (
	"errors"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

const layoutSize = int64(unsafe.Sizeof(Layout{}))

// memfd makes what a process sends.
func memfd(t testing.TB, size int64, seals int) int {
	t.Helper()
	fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		t.Fatal(err)
	}
	sizeError := unix.Ftruncate(fd, size)
	_, sealError := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	if err := errors.Join(sizeError, sealError); err != nil {
		t.Fatal(err)
	}
	return fd
}

func mapped(t testing.TB, fd int) *Memory {
	t.Helper()
	memory, err := Map(fd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(memory.Close)
	return memory
}

func newLayout(t testing.TB) *Layout {
	return mapped(t, memfd(t, layoutSize, unix.F_SEAL_SHRINK)).Layout
}

func TestMemoryThatCouldFaultIsRefused(t *testing.T) {
	for want, fd := range map[string]int{
		"wrong size": memfd(t, layoutSize-4096, unix.F_SEAL_SHRINK),
		"not sealed": memfd(t, layoutSize, unix.F_SEAL_GROW),
		"cannot map": memfd(t, layoutSize, unix.F_SEAL_SHRINK|unix.F_SEAL_WRITE),
	} {
		if _, err := Map(fd); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Map = %v, want an error with %q", err, want)
		}
	}
}

func TestMemoryIsAbandonedWhenTheProcessUnmapsIt(t *testing.T) {
	fd := memfd(t, layoutSize, unix.F_SEAL_SHRINK)
	theirs, err := unix.Mmap(fd, 0, int(layoutSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		t.Fatal(err)
	}
	memory := mapped(t, fd)
	(*Layout)(unsafe.Pointer(&theirs[0])).Status.Lost_records = 7
	if memory.Abandoned() {
		t.Error("the memory is called abandoned while it is mapped")
	}
	if err := unix.Munmap(theirs); err != nil {
		t.Fatal(err)
	}
	if got := memory.Status.Lost_records; !memory.Abandoned() || got != 7 {
		t.Errorf("abandoned = %t, and it holds %d; want true and 7", memory.Abandoned(), got)
	}
}
