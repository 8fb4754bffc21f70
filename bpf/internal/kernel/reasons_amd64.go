package kernel

import "golang.org/x/sys/unix"

var olderIOCalls = [...]int{unix.SYS_POLL, unix.SYS_SELECT, unix.SYS_EPOLL_WAIT}
