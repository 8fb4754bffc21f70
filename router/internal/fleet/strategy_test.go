package fleet

import (
	"testing"
	"time"

	"github.com/warpsight/warpsight/internal/wire"
	"github.com/warpsight/warpsight/router/internal/affinity"
	"github.com/warpsight/warpsight/router/internal/meter"
)

func inSession() *Search {
	s := search()
	s.Key = affinity.NewKey(new(meter.Request), nil, "", "s")
	return s
}

// atHome starts a test with a session's request in the only slot of a, while b has one free.
func atHome(t *testing.T, test func(w *world, first *request)) {
	within(t, "routing_policy: {strategy: prefix-affinity}", func(w *world) {
		w.push("a", capacity(1))
		first := w.has(w.ask(inSession()), "a")
		w.push("b", capacity(1))
		test(w, first)
	})
}

func TestASessionWaitsForItsReplicaAndHoldsNobodyUp(t *testing.T) {
	atHome(t, func(w *world, first *request) {
		second := w.has(w.ask(inSession()), "waiting")
		w.gets("b").end(Success)
		w.pass(time.Second)
		w.has(second, "waiting")
		first.end(Success)
		w.has(second, "a")
		w.equal(w.Models()[0].Affinity, affinity.Tally{Hits: 1, Misses: 1})
	})
}

func TestASessionMovesWhenItsPatienceEnds(t *testing.T) {
	atHome(t, func(w *world, first *request) {
		second := w.ask(inSession())
		w.pass(2 * time.Second)
		w.has(second, "b").end(Success)
		first.end(Success)
		w.has(w.ask(inSession()), "b")
		w.equal(w.Models()[0].Affinity, affinity.Tally{Hits: 1, Misses: 1, Overflows: 1})
	})
}

func TestASessionWaitsLongerWhereMovingIsSlow(t *testing.T) {
	atHome(t, func(w *world, _ *request) {
		w.push("b", func(p *wire.Push) {
			p.Engine = &wire.Engine{TTFT: observe(nil, ttftBounds, 1.5, 1), Recent: wire.Latencies{P90TTFTSeconds: new(1.5)}}
		})
		second := w.ask(inSession())
		w.pass(4 * time.Second)
		w.has(second, "waiting")
		w.pass(time.Second)
		w.has(second, "b")
	})
}

func TestAffinityNeverCostsARequestItsSlot(t *testing.T) {
	for name, cause := range map[string]func(w *world){
		"two wait for each slot": func(w *world) {
			w.options.QueueDepth = 10
			w.has(w.ask(inSession()), "waiting")
			w.has(w.ask(inSession()), "waiting")
		},
		"no queue":             func(w *world) { w.options.QueueDepth = 0 },
		"the wait runs out":    func(w *world) { w.options.AdmissionTimeout = 0 },
		"the replica has left": func(w *world) { w.Farewell(wire.Farewell{PeerID: "a", Instance: "first"}) },
		"it has restarted":     func(w *world) { w.push("a", func(p *wire.Push) { p.Instance = "second" }) },
		"its engine was down": func(w *world) {
			w.push("a", func(p *wire.Push) { p.Backend.Healthy = false })
			w.push("a", func(p *wire.Push) { p.Backend.Healthy = true })
		},
	} {
		t.Run(name, func(t *testing.T) {
			atHome(t, func(w *world, _ *request) {
				cause(w)
				w.has(w.ask(inSession()), "b")
			})
		})
	}
}

func TestASessionFollowsItsRetry(t *testing.T) {
	atHome(t, func(w *world, first *request) {
		first.Release(&Result{Verdict: Failure, Retry: true})
		w.has(w.ask(first.search), "b").end(Success)
		w.has(w.ask(inSession()), "b")
	})
}
