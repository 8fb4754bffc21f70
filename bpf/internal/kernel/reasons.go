package kernel

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Reasons names why a thread was off the CPU, in the order of OffCPU's arrays.
var Reasons = [bpfReasonREASONS]string{
	bpfReasonREASON_OTHER:     "other",
	bpfReasonREASON_PREEMPTED: "preempted",
	bpfReasonREASON_LOCK:      "lock",
	bpfReasonREASON_IO:        "io",
}

// reasonOfCall returns the reason of a wait in each system call.
func reasonOfCall() (reasons [512]uint8) {
	lock := []int{unix.SYS_FUTEX, unix.SYS_FUTEX_WAIT, unix.SYS_FUTEX_WAITV, unix.SYS_FLOCK, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP}
	io := []int{
		unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_PREADV, unix.SYS_PREADV2,
		unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64, unix.SYS_PWRITEV, unix.SYS_PWRITEV2,
		unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_SENDFILE, unix.SYS_SPLICE,
		unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG,
		unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_CONNECT,
		unix.SYS_PPOLL, unix.SYS_PSELECT6, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2,
		unix.SYS_IO_GETEVENTS, unix.SYS_IO_URING_ENTER,
	}
	for _, call := range lock {
		reasons[call] = uint8(bpfReasonREASON_LOCK)
	}
	for _, call := range slices.Concat(io, olderIOCalls[:]) {
		reasons[call] = uint8(bpfReasonREASON_IO)
	}
	return reasons
}
