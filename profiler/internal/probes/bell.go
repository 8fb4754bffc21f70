package probes

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A bell waits, with no timer and no thread, for a connection to a listening socket.
type bell struct {
	file *os.File
	stop func() bool
}

// newBell watches a non-blocking socket until ctx ends.
func newBell(ctx context.Context, listener int) (bell, error) {
	fd, err := unix.FcntlInt(uintptr(listener), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return bell{}, fmt.Errorf("watching the channel for probes: %w", err)
	}
	file := os.NewFile(uintptr(fd), "probes")
	return bell{file, context.AfterFunc(ctx, func() { _ = file.Close() })}, nil
}

// wait returns when a connection is queued or the context has ended.
func (b bell) wait() {
	if raw, err := b.file.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready != 0
		})
	}
}

func (b bell) close() {
	b.stop()
	_ = b.file.Close()
}
