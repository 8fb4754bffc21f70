package sidecar

import (
	"context"
	"os"

	"github.com/warpsight/warpsight/agent"
	"github.com/warpsight/warpsight/bpf"
	"github.com/warpsight/warpsight/cupti"
	"github.com/warpsight/warpsight/profiler/internal/console"
	"github.com/warpsight/warpsight/profiler/internal/nvml"
	"github.com/warpsight/warpsight/profiler/internal/probes"
	"github.com/warpsight/warpsight/profiler/internal/process"
	"github.com/warpsight/warpsight/profiler/internal/tap"
	"github.com/warpsight/warpsight/signals"
)

// Job is what every sidecar of a run is told. It holds secrets, so it travels over the link.
type Job struct {
	Context signals.Tags
	Token   string
	Report  string
	// Workload is the pid of the command, or 0 where only an engine's address is known.
	Workload int
	// Restarts counts the sidecars before this one.
	Restarts int
	// Leaving says that the workload has been told to end.
	Leaving bool

	// CUPTI is nil for a workload that we did not start.
	CUPTI      cupti.Plan
	EBPF       bpf.Options
	Engine     agent.Config
	ProbeToken string
}

// Files are the descriptors that the supervisor holds for every sidecar. Any may be missing.
type Files map[FileName]*os.File

// A FileName says what one of Files is for.
type FileName string

// The names of Files.
const (
	CUPTIChannel FileName = "cupti"
	ProbeChannel FileName = "probes"
	Stdout       FileName = "stdout"
	Stderr       FileName = "stderr"
	Dropped      FileName = "dropped"
)

// collectors is the one list of what a sidecar runs. leaving closes when the workload is told to end.
func collectors(job Job, files Files, store *signals.Store, leaving <-chan struct{}) []signals.Collector {
	const notOurs = "needs `warpsight run` in front of the command"
	job.EBPF.Root = job.Workload
	return []signals.Collector{
		cupti.NewCollector(job.CUPTI, files[CUPTIChannel]),
		bpf.NewCollector(job.EBPF),
		nvml.NewCollector(nvml.Options{Root: job.Workload}),
		process.NewCollector(process.Options{Root: job.Workload}),
		agent.NewCollector(job.Engine, store, leaving),
		only(files[Stdout] != nil, notOurs+", with --console on", console.NewCollector(console.Options{
			Root: job.Workload, Stdout: files[Stdout], Stderr: files[Stderr], Dropped: tap.Counter(files[Dropped]),
		})),
		only(files[ProbeChannel] != nil, notOurs, probes.NewCollector(files[ProbeChannel], job.ProbeToken)),
	}
}

// only returns collector if it can run, and otherwise one of the same name that says why it is off.
func only(possible bool, otherwise string, collector signals.Collector) signals.Collector {
	if possible {
		return collector
	}
	return off{collector, otherwise}
}

type off struct {
	signals.Collector
	reason string
}

func (o off) Run(_ context.Context, sink *signals.Sink) error {
	sink.SetState(signals.Off, o.reason)
	return nil
}
