package console

import (
	"context"
	"io"

	"github.com/warpsight/warpsight/signals"
)

// Options say where the workload's output comes from.
type Options struct {
	// Root is the pid of the workload's first process.
	Root int
	// Stdout and Stderr are pipes. Stderr is nil when both streams go to one place.
	Stdout, Stderr io.ReadCloser
	// Dropped returns how many bytes the copy could not hand over so far. It may be nil.
	Dropped func() uint64
}

type collector struct{ Options }

// NewCollector returns the collector of console errors.
func NewCollector(options Options) signals.Collector { return collector{options} }

func (collector) Name() string { return "console" }

func (collector) Run(ctx context.Context, _ *signals.Sink) error {
	<-ctx.Done()
	return nil
}
