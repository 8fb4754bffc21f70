package profiler

import (
	"context"
	"log"

	"github.com/warpsight/warpsight/bpf"
)

// EBPF says what is probed from the kernel.
type EBPF struct {
	// Mode is "auto" (or empty), "off", or "on", which also warns on stderr of what this host
	// lacks. The workload runs in any case.
	Mode string
	// Duty is the share of each second in which launches and copies are probed; 0 means 0.1.
	Duty float64
	// Sched adds run-queue latency and off-CPU time.
	Sched bool
}

func (e EBPF) options() bpf.Options {
	return bpf.Options{Off: e.Mode == "off", Duty: e.Duty, Sched: e.Sched}
}

// warn names the first thing that the host lacks, if the user has asked for eBPF by name.
func (e EBPF) warn(ctx context.Context, log *log.Logger) {
	if e.Mode != "on" {
		return
	}
	for _, feature := range bpf.Check(ctx) {
		if feature.Err != nil {
			log.Printf("--ebpf on: %s: %v", feature.Name, feature.Err)
			return
		}
	}
}
