package python

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// remote reads another process's memory. After one failure every read gives zeros.
type remote struct {
	pid    int
	failed bool
}

// object is a copy of the start of a structure.
type object []byte

func (r *remote) read(address uint64, size int) object {
	if r.failed = r.failed || size < 0 || size > maxLineTable; r.failed || size == 0 {
		return nil
	}
	data := make([]byte, size)
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(size)
	read, _ := unix.ProcessVMReadv(r.pid, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	if r.failed = read != size; r.failed {
		return nil
	}
	return data
}

func (r *remote) pointer(address uint64, offset int32) uint64 {
	return r.read(address+uint64(offset), 8).pointer(0)
}

// number gives 0 for a field that lies outside the copy.
func (o object) number(offset int32, size int) uint64 {
	var padded [8]byte
	if offset >= 0 && int(offset)+size <= len(o) {
		copy(padded[:size], o[offset:])
	}
	return binary.LittleEndian.Uint64(padded[:])
}

func (o object) pointer(offset int32) uint64 { return o.number(offset, 8) }

func (o object) int32(offset int32) int32 { return int32(o.number(offset, 4)) }
