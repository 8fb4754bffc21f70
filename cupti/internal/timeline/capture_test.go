package timeline

import (
	"context"
	"io"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warpsight/warpsight/cupti/internal/decode"
)

func TestACaptureHoldsTheSameStretchOfEveryProcess(t *testing.T) {
	c := NewCapture(50)
	deliver := func(pid string, from, to uint64) {
		for end := from; end < to; end++ {
			c.Span(decode.Span{PID: pid, Start: end - 1, End: end})
		}
	}
	c.Missed(190)
	deliver("late", 100, 200)
	c.Missed(199)
	deliver("prompt", 190, 290)
	deliver("late", 200, 300)
	c.Flush()
	got := map[string]int{}
	for _, s := range <-c.batches {
		got[s.PID]++
	}
	if !maps.Equal(got, map[string]int{"late": 51, "prompt": 51}) {
		t.Errorf("spans by process: %v", got)
	}
}

func TestACaptureSaysWhetherTheRunEndedFirst(t *testing.T) {
	for runLeft, want := range map[time.Duration]bool{time.Second: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, endRun := context.WithCancel(t.Context())
			defer time.AfterFunc(runLeft, endRun).Stop()
			w := NewWriter(io.Discard, MinSize)
			NewCapture(3*time.Second).CopyTo(ctx, w)
			if summary, _ := w.Close(); summary.Interrupted != want {
				t.Errorf("with %v of the run left: %+v", runLeft, summary)
			}
		})
	}
}
