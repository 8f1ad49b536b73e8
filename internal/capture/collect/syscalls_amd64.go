package collect

import "golang.org/x/sys/unix"

// successors maps the system calls that newer architectures lack to those that replaced them.
var successors = map[int64]int64{
	unix.SYS_POLL: unix.SYS_PPOLL, unix.SYS_SELECT: unix.SYS_PSELECT6, unix.SYS_EPOLL_WAIT: unix.SYS_EPOLL_PWAIT,
}
