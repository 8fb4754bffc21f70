package sidecar

import (
	"os"

	"github.com/warpsight/warpsight/cupti"
	"github.com/warpsight/warpsight/signals"
)

// Job is what every sidecar of a run is told. It holds secrets, so it travels over the link.
type Job struct {
	Context signals.Tags
	Token   string
	Report  string
	// Workload is the pid of the command.
	Workload int
	// Restarts counts the sidecars before this one.
	Restarts int

	CUPTI cupti.Plan
}

// collectors is the one list of what a sidecar runs.
func collectors(job Job, channel *os.File) []signals.Collector {
	return []signals.Collector{
		cupti.NewCollector(job.CUPTI, channel),
	}
}
