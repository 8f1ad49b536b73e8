package collect

import (
	"encoding/binary"
	"math"
	"strconv"

	"golang.org/x/sys/unix"
)

// peerRequest and peerAnswer are unix_diag_req and unix_diag_msg of sock_diag(7), each after its header.
type peerRequest struct {
	Header              unix.NlMsghdr
	Family              uint8
	_                   [3]uint8
	States, Inode, Show uint32
	Cookie              uint64
}

type peerAnswer struct {
	Header    unix.NlMsghdr
	_         [16]uint8
	Attribute unix.NlAttr
	Peer      uint32
}

// peerOf returns the inode at the other end of a Unix socket, which /proc does not show, or "" if the kernel does not tell.
func peerOf(inode string) string {
	const showPeer, peerAttribute, anyCookie = 4, 2, math.MaxUint64
	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(kernel) }()
	number, _ := strconv.ParseUint(inode, 10, 32)
	request := peerRequest{Family: unix.AF_UNIX, Inode: uint32(number), Show: showPeer, Cookie: anyCookie}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	message, _ := binary.Append(nil, binary.NativeEndian, request)
	// The kernel answers before the write returns, so one that does not fails the read.
	_, _ = unix.Write(kernel, message)
	var answer peerAnswer
	size, _ := unix.Read(kernel, message)
	_, err = binary.Decode(message[:max(size, 0)], binary.NativeEndian, &answer)
	if err != nil || answer.Header.Type != unix.SOCK_DIAG_BY_FAMILY || answer.Attribute.Type != peerAttribute {
		return ""
	}
	return strconv.FormatUint(uint64(answer.Peer), 10)
}
