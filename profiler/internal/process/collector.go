// Package process reads the workload's processes and the host from /proc.
package process

import (
	"context"
	"errors"

	"github.com/warpsight/warpsight/signals"
)

// Options says which processes to read.
type Options struct {
	// Root is the pid of the workload, or 0 for the host's figures only.
	Root int
}

// NewCollector returns the collector named "process".
func NewCollector(Options) signals.Collector { return collector{} }

type collector struct{}

func (collector) Name() string { return "process" }

func (collector) Run(context.Context, *signals.Sink) error { return errors.ErrUnsupported }
