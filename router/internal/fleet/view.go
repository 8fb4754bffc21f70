package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warpsight/warpsight/internal/wire"
	"github.com/warpsight/warpsight/router/internal/affinity"
	"github.com/warpsight/warpsight/router/internal/policy"
	"github.com/warpsight/warpsight/router/internal/refusal"
)

// maxRoutes bounds a model's series; further routes are counted under empty labels.
const maxRoutes = 4096

// A Replica is a copy of what is known of one, without its address or key.
type Replica struct {
	PeerID         string
	Metadata       *wire.Metadata
	Healthy        bool // its agent is pushing and its engine is well
	BackendHealthy bool
	Active         int
	LastSeen       time.Time
	Signals        policy.Values
	Counters       Counters
	RTTVariation   float64 // milliseconds; it has a meaning where Signals has the SRTT

	// Engine has the router's histograms where the engine has none, and counts finish reasons
	// from the first snapshot on.
	Engine    wire.Engine
	Hardware  *wire.Hardware
	Durations map[Answer]*wire.Histogram
}

// Counters cover the time for which the router has known a replica.
type Counters struct {
	Succeeded, Failed         uint64
	InputTokens, OutputTokens uint64
	Rejected                  uint64 // times that a request found it full
	Disconnections            uint64
	AgentFailures             uint64 // times that its agent fell silent
	BackendFailures           uint64 // times that its engine turned unhealthy
}

// An Answer is who was sent which status.
type Answer struct {
	Tenant string
	Status int
}

// A Route is where whose request went. One that went nowhere has only a tenant.
type Route struct{ Region, Engine, Tenant string }

// A ModelTally counts the requests for one model.
type ModelTally struct {
	Primary, Fallback, Exhausted uint64
	Redials                      uint64
	Routed, Failed               map[Route]uint64
	Refused                      map[string]uint64 // by the refusal's code
	QueueWait                    *wire.Histogram
}

// A Model is a copy of one model's counts.
type Model struct {
	Name   string
	Queued int
	ModelTally
	Affinity affinity.Tally
}

func newModelTally() ModelTally {
	return ModelTally{Routed: map[Route]uint64{}, Failed: map[Route]uint64{}, Refused: map[string]uint64{}}
}

func (t *ModelTally) refuse(s *Search, err *refusal.Error) {
	t.Exhausted++
	t.Refused[err.Code]++
	countRoute(t.Failed, Route{Tenant: s.Tenant})
}

func countRoute(counts map[Route]uint64, route Route) {
	if len(counts) >= maxRoutes && counts[route] == 0 {
		route = Route{}
	}
	counts[route]++
}

// Replicas returns those that are registered, in the order of their peer ids.
func (f *Fleet) Replicas() []*Replica {
	all := f.copyReplicas()
	slices.SortFunc(all, func(a, b *Replica) int { return strings.Compare(a.PeerID, b.PeerID) })
	return all
}

func (f *Fleet) copyReplicas() []*Replica {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, all := time.Now(), make([]*Replica, 0, len(f.replicas))
	for _, r := range f.replicas {
		if r.presence != gone {
			f.refresh(r, now)
			all = append(all, r.view())
		}
	}
	return all
}

func (r *replica) view() *Replica {
	v := &Replica{
		PeerID: r.id, Metadata: &r.push.Metadata, Healthy: r.healthy(), BackendHealthy: r.push.Backend.Healthy,
		Active: r.active, LastSeen: r.seen, Signals: r.values, Counters: r.counters,
		RTTVariation: r.rtt.variation, Hardware: r.push.Hardware, Durations: make(map[Answer]*wire.Histogram, len(r.durations)),
	}
	for answer, h := range r.durations {
		v.Durations[answer] = clone(h)
	}
	e := &v.Engine
	if r.push.Engine != nil {
		*e = *r.push.Engine
	}
	e.TTFT = cmp.Or(e.TTFT, clone(r.timed.ttft.lifetime))
	e.ITL = cmp.Or(e.ITL, clone(r.timed.itl.lifetime))
	e.PromptTokens = cmp.Or(e.PromptTokens, clone(r.timed.prompt))
	e.GenerationTokens = cmp.Or(e.GenerationTokens, clone(r.timed.generation))
	if e.FinishReasons = maps.Clone(r.finishes.counted); e.FinishReasons == nil {
		e.FinishReasons = maps.Clone(r.timed.finishes)
	}
	return v
}

// Models returns those that have a replica, or had one lately, in no order.
func (f *Fleet) Models() []Model {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := make([]Model, 0, len(f.models))
	for _, m := range f.models {
		t := m.tally
		t.Routed, t.Failed, t.Refused, t.QueueWait = maps.Clone(t.Routed), maps.Clone(t.Failed), maps.Clone(t.Refused), clone(t.QueueWait)
		all = append(all, Model{m.name, len(m.queue), t, m.prefixes.Tally()})
	}
	return all
}
