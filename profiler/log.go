package profiler

import (
	"bytes"
	"errors"
	"log"
	"os"
	"syscall"
	"time"
)

// logPatience is how long a message of ours may hold up the launcher.
const logPatience = 2 * time.Second

// newLog returns the logger for our own messages.
func newLog() *log.Logger {
	return log.New(impatientStderr{busy: make(chan struct{}, 1)}, "warpsight: ", 0)
}

// impatientStderr does not wait for a pipe that nobody reads or a paused terminal, which would keep
// the workload from starting, a sidecar from being replaced or the launcher from exiting.
type impatientStderr struct{ busy chan struct{} }

// Write drops p if the write before it is still stuck. Nothing can interrupt that one, so nobody
// waits for its goroutine.
func (w impatientStderr) Write(p []byte) (int, error) {
	select {
	case w.busy <- struct{}{}:
	default:
		return 0, os.ErrDeadlineExceeded
	}
	message, written := bytes.Clone(p), make(chan struct{})
	go func() {
		writeStderr(message)
		<-w.busy
		close(written)
	}()
	select {
	case <-written:
	case <-time.After(logPatience):
	}
	return len(p), nil
}

// writeStderr goes around os.Stderr, which ends the process if the pipe has no reader.
func writeStderr(message []byte) {
	for len(message) > 0 {
		if n, err := syscall.Write(syscall.Stderr, message); err == nil {
			message = message[n:]
		} else if !errors.Is(err, syscall.EINTR) {
			return // there is nowhere else to tell
		}
	}
}
