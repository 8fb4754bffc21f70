package profiler

import (
	"context"

	"github.com/warpsight/warpsight/agent"
	"github.com/warpsight/warpsight/bpf"
	"github.com/warpsight/warpsight/profiler/internal/sidecar"
)

// RunAgent reports an engine that is known only by its address, and this host's hardware, to
// routers until ctx ends.
func RunAgent(ctx context.Context, config agent.Config) error {
	engine, err := agent.Recognize(nil, nil, config)
	if err != nil {
		return err
	}
	return sidecar.Alone(ctx, sidecar.Job{Engine: engine.Config, EBPF: bpf.Options{Off: true}}, nil)
}
