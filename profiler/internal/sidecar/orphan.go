package sidecar

import (
	"os"
	"syscall"

	"github.com/prometheus/procfs"
)

// orphanGuard returns a function for when the supervisor has been killed. The kernel then sends the
// workload SIGTERM, but forgets to once that has changed its user or group; so this does instead.
func orphanGuard(pid int) func() {
	workload, _ := os.FindProcess(pid) // never fails, and holds on to this very process
	return func() {
		ours, theirs := status(os.Getpid()), status(pid)
		if theirs.PID != 0 && (ours.UIDs != theirs.UIDs || ours.GIDs != theirs.GIDs) {
			_ = workload.Signal(syscall.SIGTERM) // it may have ended
		}
	}
}

func status(pid int) (s procfs.ProcStatus) {
	if p, err := procfs.NewProc(pid); err == nil {
		s, _ = p.NewStatus()
	}
	return s
}
