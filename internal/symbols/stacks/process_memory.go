package stacks

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// ReadMemory copies as much as is mapped at an address. Tid is any live thread of the
// process; the first may have ended.
func ReadMemory(tid int, address uint64, into []byte) (int, error) {
	local := unix.Iovec{Base: &into[0]}
	local.SetLen(len(into))
	size, err := unix.ProcessVMReadv(tid, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	// Many containers filter that call out. The file is slower, and needs the same right.
	if IsDenied(err) {
		var file int
		if file, err = unix.Open("/proc/"+strconv.Itoa(tid)+"/mem", unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			size, err = unix.Pread(file, into, int64(address))
			_ = unix.Close(file)
		}
	}
	return max(size, 0), err
}

// IsDenied tells a refusal from a thread that has gone, or an address that is wrong.
func IsDenied(err error) bool {
	return errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOSYS)
}
