package sidecar

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warpsight/warpsight/signals"
)

type fake struct {
	name string
	run  func(context.Context, *signals.Sink) error
}

func (f fake) Name() string                                      { return f.name }
func (f fake) Run(ctx context.Context, sink *signals.Sink) error { return f.run(ctx, sink) }

func TestAFaultCostsOnlyItsCollector(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, release := signals.NewStore(signals.Config{}), make(chan struct{})
		defer close(release)
		startCrew(store, []signals.Collector{
			fake{"hangs", func(context.Context, *signals.Sink) error { <-release; return nil }},
			fake{"panics", func(context.Context, *signals.Sink) error { panic("oops") }},
			fake{"fails", func(context.Context, *signals.Sink) error { return errors.New("no device") }},
			fake{"drains", func(ctx context.Context, sink *signals.Sink) error {
				<-ctx.Done()
				time.Sleep(collectorGrace / 2)
				sink.SetState(signals.OK, "drained")
				return ctx.Err()
			}},
		}).stop(collectorGrace)

		doc := store.Snapshot()
		got := map[string]string{}
		for _, c := range doc.Collectors {
			got[c.Name] = string(c.State) + ": " + c.Reason
		}
		for name, want := range map[string]string{
			"hangs":  "degraded: did not finish",
			"panics": "unavailable: stopped by a fault",
			"fails":  "unavailable: no device",
			"drains": "ok: drained",
		} {
			if !strings.HasPrefix(got[name], want) {
				t.Errorf("%s is %q, want %q", name, got[name], want)
			}
		}
		if !strings.Contains(doc.PartialReason, "hangs") || len(doc.Errors) != 1 || !strings.Contains(doc.Errors[0].Exception, "sidecar_test.go") {
			t.Errorf("partial: %q; errors: %v", doc.PartialReason, doc.Errors)
		}
	})
}

func TestBackoff(t *testing.T) {
	var pauses []time.Duration
	for pause := time.Duration(0); len(pauses) < 20; pauses = append(pauses, pause) {
		pause = nextPause(pause, time.Second)
	}
	if pauses[0] != firstPause || pauses[19] != longPause || !slices.IsSorted(pauses) {
		t.Errorf("got %v", pauses)
	}
	if got := nextPause(longPause, time.Hour); got != firstPause {
		t.Errorf("after an hour's life: %v", got)
	}
}

func TestFinishGivesUpOnASidecarThatNeverEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := &instance{cmd: &exec.Cmd{}, gone: make(chan struct{})}
		start := time.Now()
		err := (&Parent{opts: Options{Flush: true}}).finish(stuck, 0)
		if err == nil || !strings.Contains(err.Error(), "did not finish") || time.Since(start) != finishLimit+killLimit {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
