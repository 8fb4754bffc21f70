// Package nvml reads GPU telemetry.
package nvml

import (
	"context"
	"errors"

	"github.com/warpsight/warpsight/signals"
)

// Options says whose devices to read.
type Options struct {
	// Root is the pid of the workload, or 0 for the devices that this process can see.
	Root int
}

// NewCollector returns the collector named "nvml". The program must call [Child] first in main.
func NewCollector(Options) signals.Collector { return collector{} }

// Child does nothing unless this process was started to poll NVML.
func Child() {}

type collector struct{}

func (collector) Name() string { return "nvml" }

func (collector) Run(context.Context, *signals.Sink) error { return errors.ErrUnsupported }
