package bpf

import (
	"context"
	"errors"

	"github.com/warpsight/warpsight/signals"
)

// Options say what to watch.
type Options struct {
	// Root is the running process that is watched, with all its descendants.
	Root int
	// Off makes a collector that only reports that it is off.
	Off bool
	// Duty is the share of the time for which launches and copies are probed; 0 means 0.1.
	Duty float64
	// Sched adds run-queue latency and off-CPU time.
	Sched bool
}

// A Feature is something that the collector needs of the host. Err is nil if it is there.
type Feature struct {
	Name string
	Err  error
}

// Child runs this package's child roles and exits, if this process was started in one.
func Child() {}

// Check tries each feature on this host.
func Check(context.Context) []Feature { return []Feature{{"programs", errors.ErrUnsupported}} }

// NewCollector returns the collector named "ebpf".
func NewCollector(options Options) signals.Collector { return collector{options} }

type collector struct{ Options }

func (collector) Name() string { return "ebpf" }

func (collector) Run(context.Context, *signals.Sink) error { return errors.ErrUnsupported }
