//go:build !cgo

package supervisor

import (
	"os/signal"
	"syscall"
)

// signalsAtBirth returns the signals that our parent left ignored and blocked, as far as the Go
// runtime tells: it remembers only SIGHUP and SIGINT, which covers nohup.
func signalsAtBirth() (ignored, blocked sigset) {
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			ignored |= only(sig)
		}
	}
	return ignored, 0
}
