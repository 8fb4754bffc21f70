package sidecar

import (
	"context"
	"errors"
	"net"

	"github.com/warpsight/warpsight/exposition"
	"github.com/warpsight/warpsight/profiler/internal/report"
)

// Alone does a sidecar's work in this process, beside a workload that someone else started, until
// ctx ends. Without a listener its only use is the agent, so it also ends if that does.
func Alone(ctx context.Context, job Job, listener net.Listener) (err error) {
	store := newStore(job)
	crew := startCrew(store, collectors(job, nil, store, ctx.Done()))
	if listener == nil {
		err = crew.await(ctx, "engine")
	} else if err = exposition.Serve(ctx, listener, store, exposition.Options{Token: job.Token}); ctx.Err() != nil {
		err = nil
	}
	crew.stop(collectorGrace + job.Engine.RelayDrain)
	if job.Report != "" {
		err = errors.Join(err, report.Write(job.Report, store.Snapshot()))
	}
	return err
}
