package agent

import (
	"context"
	"time"
)

// pushLag puts a push just after the scrape of the same beat, so that it carries that scrape.
const pushLag = 50 * time.Millisecond

// A beat is the moment from which a collector's loops count, so that they share their wake-ups.
// It is the collector's own, or a fleet's pushes would reach a router all at once.
type beat struct{ origin time.Time }

func (b beat) after(d time.Duration) beat { return beat{b.origin.Add(d)} }

// repeat calls step at once, and again at the next multiple of the interval that it returns,
// until ctx ends.
func (b beat) repeat(ctx context.Context, step func() time.Duration) {
	for ctx.Err() == nil {
		interval := step()
		timer := time.NewTimer(interval - (time.Since(b.origin)+interval)%interval)
		select {
		case <-ctx.Done():
			timer.Stop()
		case <-timer.C:
		}
	}
}
