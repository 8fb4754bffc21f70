package probes

import (
	"context"
	"os"

	"github.com/warpsight/warpsight/signals"
)

type collector struct {
	channel *os.File
	token   string
}

// NewCollector returns the collector for a channel that Listen made. It leaves the channel open.
func NewCollector(channel *os.File, token string) signals.Collector {
	return collector{channel, token}
}

func (collector) Name() string { return "probes" }

func (collector) Run(ctx context.Context, _ *signals.Sink) error {
	<-ctx.Done()
	return nil
}
