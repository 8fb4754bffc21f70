package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilSignal returns a context that ends at SIGINT, SIGTERM or one of more.
func untilSignal(ctx context.Context, more ...os.Signal) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, append(more, syscall.SIGINT, syscall.SIGTERM)...)
}

// asService is untilSignal for a command that runs for months, and drains before it ends.
func asService(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := untilSignal(ctx)
	context.AfterFunc(ctx, stop)   // a second signal does not wait for the drain
	signal.Ignore(syscall.SIGPIPE) // or the end of a log reader would be ours
	return ctx, stop
}
