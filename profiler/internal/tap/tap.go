// Package tap gives the sidecar a copy of the workload's output without ever holding that output
// up: what the sidecar has no room for is dropped, and counted. It does not read what passes.
package tap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// backlog is how much output can wait for a sidecar, such as one that is still starting.
const backlog = 1 << 20

// A Tap is the supervisor's side. It lives as long as that process, since the copy may too.
type Tap struct {
	// Stdout and Stderr are pipes, and Dropped is for [Counter]. Each sidecar gets all three.
	Stdout, Stderr, Dropped *os.File

	writers [2]int
	dropped int
}

// Open makes a tap.
func Open() (*Tap, error) {
	t := new(Tap)
	var errs [3]error
	t.Stdout, t.writers[0], errs[0] = pipe()
	t.Stderr, t.writers[1], errs[1] = pipe()
	t.dropped, errs[2] = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("tapping the console: %w", err)
	}
	t.Dropped = unpolled(t.dropped)
	return t, nil
}

func pipe() (reader *os.File, writer int, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, 0, err
	}
	_, _ = unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, backlog) // a smaller pipe only drops sooner
	return unpolled(ends[0]), ends[1], nil
}

// unpolled wraps a descriptor that is only passed on. The runtime would poll one that does not
// block, and so wake the supervisor for every write.
func unpolled(fd int) *os.File {
	_ = unix.SetNonblock(fd, false)
	file := os.NewFile(uintptr(fd), "tap")
	_ = unix.SetNonblock(fd, true)
	return file
}

// Offer passes on output that went to descriptor 1 or 2. It never waits.
func (t *Tap) Offer(fd int, output []byte) {
	taken, _ := unix.Write(t.writers[fd-1], output)
	if left := len(output) - max(taken, 0); left > 0 {
		var count [8]byte
		binary.NativeEndian.PutUint64(count[:], uint64(left))
		_, _ = unix.Write(t.dropped, count[:])
	}
}

// Counter returns a function that tells how many bytes have been dropped, given a tap's Dropped.
// Reading takes the count from the tap, so a new sidecar starts with what the last had not seen.
func Counter(dropped *os.File) func() uint64 {
	var total atomic.Uint64
	raw, err := dropped.SyscallConn()
	return func() uint64 {
		var count [8]byte // stays zero if nothing was dropped
		if err == nil {
			_ = raw.Control(func(fd uintptr) { _, _ = unix.Read(int(fd), count[:]) })
		}
		return total.Add(binary.NativeEndian.Uint64(count[:]))
	}
}
