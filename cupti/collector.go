package cupti

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/warpsight/warpsight/cupti/internal/channel"
	"github.com/warpsight/warpsight/cupti/internal/decode"
	"github.com/warpsight/warpsight/cupti/internal/stream"
	"github.com/warpsight/warpsight/cupti/internal/timeline"
	"github.com/warpsight/warpsight/signals"
)

// Rings are polled, so that the workload never makes a system call to wake us. At the slow pace a
// ring holds a burst of 2.6 million records a second; once one fills up noticeably the pace rises.
const (
	slowPoll     = 100 * time.Millisecond
	fastPoll     = 20 * time.Millisecond
	fastPollFrom = 4096 // events in one poll
	tickEvery    = time.Second
)

// NewCollector returns the collector named "cupti", for the plan and channel of an [Injection].
// One can run at a time; the next takes over where it stopped. When its context ends it reads all
// that the workload has recorded, and then returns.
func NewCollector(p Plan, channel *os.File) *Collector {
	return &Collector{plan: p, channel: channel}
}

// A Collector is the signals.Collector for an injected workload.
type Collector struct {
	plan    Plan
	channel *os.File
	capture atomic.Pointer[timeline.Capture] // while a trace is taken
}

// Name returns "cupti".
func (*Collector) Name() string { return "cupti" }

// Run collects until ctx ends.
func (c *Collector) Run(ctx context.Context, sink *signals.Sink) error {
	p, err := c.plan.decode()
	if err != nil {
		return err
	}
	recorder := openRecorder(p.Record, p.RecordLimit, sink)
	defer recorder.close()
	if c.channel == nil {
		sink.SetState(p.State, p.Reason)
		<-ctx.Done()
		return nil
	}
	decoder := decode.New(sink, p.Reason)
	defer decoder.Finish()
	handle := func(m stream.Message) error {
		recorder.write(m)
		return decoder.Handle(m)
	}
	hub, err := channel.NewHub(c.channel, p.Token, handle, decoder.Refused)
	if err != nil {
		return err
	}
	defer hub.Close()
	return pace(ctx, handle, func() int {
		if capture := c.capture.Load(); capture != nil {
			decoder.Observe(capture)
			defer decoder.Observe(nil)
			defer capture.Flush()
		}
		return hub.Poll(time.Now())
	})
}

// pace polls, sends the ticks, and polls a last time when ctx ends.
func pace(ctx context.Context, handle stream.Handler, poll func() (fullest int)) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ticked := time.Now(); ; {
		select {
		case <-ctx.Done():
			poll()
			return nil
		case <-timer.C:
		}
		now, pause := time.Now(), slowPoll
		if poll() >= fastPollFrom {
			pause = fastPoll
		}
		if now.Sub(ticked) >= tickEvery {
			ticked = now
			if err := handle(stream.TickAt(now)); err != nil {
				return err
			}
		}
		timer.Reset(min(pause, time.Until(ticked.Add(tickEvery))))
	}
}
