package timeline

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/warpsight/warpsight/cupti/internal/decode"
)

const (
	batchSpans = 2048
	maxBatches = 32
	// lateness is how long a record may take to come out of CUPTI and through the ring.
	lateness = 2 * time.Second
)

// A Capture is a decode.Observer that hands a stretch of spans to another goroutine. The decoder
// never waits for it: what a slow reader has no room for is counted as lost.
type Capture struct {
	length  time.Duration
	batches chan []decode.Span
	lost    atomic.Uint64

	// The decoder's goroutine owns these.
	notBefore, from uint64
	batch           []decode.Span
}

// NewCapture returns a capture of the given length, by the records' own times.
func NewCapture(length time.Duration) *Capture {
	return &Capture{length: length, batches: make(chan []decode.Span, maxBatches)}
}

// Missed says up to when spans went by before the capture began. Each process delivers at its own
// moments, so a stretch that started earlier would show the prompt ones as idle.
func (c *Capture) Missed(until uint64) {
	if c.from == 0 {
		c.notBefore = until
	}
}

// Span keeps s if it ends in the stretch, which starts with the first new span to arrive.
func (c *Capture) Span(s decode.Span) {
	if s.End < c.notBefore {
		return
	}
	if c.from == 0 {
		c.from = s.End
	}
	if s.End < c.from || s.End-c.from > uint64(c.length) {
		return
	}
	if c.batch = append(c.batch, s); len(c.batch) == batchSpans {
		c.Flush()
	}
}

// Lost counts records that have no span.
func (c *Capture) Lost(n uint64) { c.lost.Add(n) }

// Flush passes on the spans so far. The decoder's goroutine calls it whenever it pauses.
func (c *Capture) Flush() {
	if len(c.batch) == 0 {
		return
	}
	select {
	case c.batches <- c.batch:
	default:
		c.Lost(uint64(len(c.batch)))
	}
	c.batch = nil
}

// CopyTo writes spans to w until the last of the stretch has had time to come, or ctx ends.
func (c *Capture) CopyTo(ctx context.Context, w *Writer) {
	ctx, cancel := context.WithTimeout(ctx, c.length+lateness)
	defer cancel()
	write := func(batch []decode.Span) {
		for _, s := range batch {
			w.Span(s)
		}
	}
	for ctx.Err() == nil {
		select {
		case batch := <-c.batches:
			write(batch)
		case <-ctx.Done():
		}
	}
	for range len(c.batches) {
		write(<-c.batches)
	}
	w.Lost(c.lost.Load())
	w.summary.Interrupted = errors.Is(ctx.Err(), context.Canceled)
}
