// Package logqueue keeps a log whose reader has stopped from stopping those who write to it.
//
// It knows nothing of what is logged.
package logqueue

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	depth    = 4096
	patience = time.Second
)

// A handler passes records to the next one through a queue, which its derived handlers share.
type handler struct {
	slog.Handler
	queue   chan func()
	dropped *atomic.Uint64
}

// Start returns a logger that never waits for to. What finds the queue full is dropped, and
// counted in a later line. stop writes what is queued, unless that takes over a second.
func Start(to *slog.Logger) (log *slog.Logger, stop func()) {
	h := handler{to.Handler(), make(chan func(), depth), new(atomic.Uint64)}
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for stopped := false; !stopped || len(h.queue) > 0; {
			select {
			case write := <-h.queue:
				write()
			case <-stopping:
				stopped = true
			}
			if n := h.dropped.Swap(0); n > 0 {
				to.Warn("the log was not read in time", "lines_lost", n)
			}
		}
	}()
	return slog.New(h), func() {
		close(stopping)
		select {
		case <-done:
		case <-time.After(patience):
		}
	}
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	record = record.Clone()
	select {
	case h.queue <- func() { _ = h.Handler.Handle(ctx, record) }: // a failing log has nowhere to say so
	default:
		h.dropped.Add(1)
	}
	return nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.queue, h.dropped}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.queue, h.dropped}
}
