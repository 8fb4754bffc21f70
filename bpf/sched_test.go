package bpf

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/warpsight/warpsight/bpf/internal/kernel"
	"github.com/warpsight/warpsight/signals"
)

func TestOffCPUReasonsOfAWorkerThatHasExited(t *testing.T) {
	t.Parallel()
	const each = 200 * time.Millisecond
	c := startCaller(t)
	s := watch(t, quick(Options{Root: c.pid, Sched: true}))
	worker := c.do("fork")
	start := time.Now()
	c.do("block", "-", each.Milliseconds())
	c.do("exit")
	elapsed := time.Since(start)
	time.Sleep(300 * time.Millisecond) // some rounds without it
	s.stop()

	d := s.store.Snapshot()
	off := func(thread, reason string) time.Duration {
		tags := of(worker)
		tags["reason"] = reason
		for _, frame := range d.Frames("process_offcpu_nanoseconds", tags) {
			if frame.Name == thread {
				return time.Duration(frame.Value)
			}
		}
		return 0
	}
	for thread, reason := range map[string]string{"locker": "lock", "reader": "io", "sleeper": "other", "spinner": "preempted", "caller/main": "lock"} {
		if got := off(thread, reason); got < each/2 || got > 2*elapsed {
			t.Errorf("%s was off the CPU for %v as %q; want from %v to %v", thread, got, reason, each/2, 2*elapsed)
		}
	}
	if got := off("spinner", "io") + off("locker", "other"); got > each/2 {
		t.Errorf("%v are under the wrong reason", got)
	}
	// A preempted thread is in the run queue for all of its time off the CPU.
	queued := time.Duration(d.Select("process_runqueue_latency_nanoseconds", of(worker))[0].Stats.Sum.Uint64())
	if preempted := off("spinner", "preempted"); queued < preempted || queued > 6*elapsed {
		t.Errorf("%v in the run queue, with %v preempted, in %v", queued, preempted, elapsed)
	}
	s.wantNoLoss()
}

func TestManyBriefProcessesDoNotFillTheStore(t *testing.T) {
	t.Parallel()
	c := startCaller(t)
	s := watch(t, quick(Options{Root: c.pid, Sched: true}))
	for range 500 {
		c.do("fork")
		c.do("exit")
	}
	worker := c.do("fork")
	s.until("a lasting worker has its series", func(d *signals.Document) bool {
		c.do("pid") // it must run again, since one that is born as a round ends passes for brief in that round
		return len(d.Select("process_runqueue_latency_nanoseconds", of(worker))) == 1
	})
	s.stop()
	d := s.store.Snapshot()
	all, other := d.Select("process_runqueue_latency_nanoseconds", nil), d.Select("process_runqueue_latency_nanoseconds", signals.Tags{"process.pid": "other"})
	if len(all) > maxPIDs+1 || len(other) != 1 || other[0].Stats.Count < uint64(502-len(all)) {
		t.Errorf("%d series, and as other: %v", len(all), other)
	}
	s.wantNoLoss()
}

func TestThreadNames(t *testing.T) {
	names := threadNames{main: "python"}
	frame := func(tid int, name string) string { return names.frame(kernel.OffCPU{PID: 1, TID: tid, Name: name}) }
	for tid := 2; tid < 2+maxNumbered; tid++ {
		if got, want := frame(tid, "python"), fmt.Sprint("python/", tid); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	got := []string{frame(1, "python"), frame(2, "python"), frame(99, "python"), frame(100, "nccl")}
	if want := []string{"python/main", "python/2", "python", "nccl"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
