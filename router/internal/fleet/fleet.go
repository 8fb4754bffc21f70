package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warpsight/warpsight/internal/wire"
	"github.com/warpsight/warpsight/router/internal/affinity"
	"github.com/warpsight/warpsight/router/internal/policy"
)

const (
	maxReplicas   = 10_000
	sweepInterval = time.Second
	// A replica that returns within this time finds its counters as it left them.
	remembered = 10 * time.Minute
)

// errFull refuses a new replica.
var errFull = fmt.Errorf("the router has its limit of %d replicas", maxReplicas)

// Options adjust a Fleet. Those up to Log are required.
type Options struct {
	MaxTries         int // for a step that names no number
	QueueDepth       int // for each model
	AdmissionTimeout time.Duration
	UnhealthyAfter   time.Duration
	RemoveAfter      time.Duration
	Log              *slog.Logger // used under the fleet's lock, so it must not block
	// Until Settled, agents may have yet to find a router that has just started.
	Settled time.Time
	// OnSignals, if set, is given a busy replica's new values, under the fleet's lock.
	OnSignals func(peerID string, values *policy.Values)
}

// A Fleet is safe for concurrent use.
type Fleet struct {
	options Options

	mu       sync.Mutex
	policies *policy.Set
	replicas map[string]*replica // by peer id, those that have left included
	models   map[string]*model
	deaf     bool
}

// A model is the replicas that serve one name, and the requests that wait for them.
type model struct {
	name     string
	replicas []*replica // by peer id, those that have left included
	queue    []*waiter
	scratch  []*replica // the candidates of a step
	tally    ModelTally
	prefixes affinity.Table
	options  []affinity.Option // the same candidates, as the table sees them
}

// New returns a fleet without replicas.
func New(policies *policy.Set, options Options) *Fleet {
	return &Fleet{options: options, policies: policies, replicas: map[string]*replica{}, models: map[string]*model{}}
}

// Policies returns the active set.
func (f *Fleet) Policies() *policy.Set {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.policies
}

// SetPolicies swaps the active set. A request under way keeps the policy that it began with.
func (f *Fleet) SetPolicies(set *policy.Set) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.policies = set
}

// Push takes a valid push, which it keeps, and ignores one that is late.
func (f *Fleet) Push(p *wire.Push) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, r := time.Now(), f.replicas[p.PeerID]
	switch {
	case r == nil && len(f.replicas) >= maxReplicas:
		return errFull
	case r == nil:
		r = f.add(p)
	case r.isLate(p, now):
		return nil
	case r.model.name != p.Metadata.Model:
		f.forget(r)
		r = f.add(p)
	}
	switch {
	case r.presence != present:
		f.note(slog.LevelInfo, "replica joined", r)
	case r.push.Backend.Healthy && !p.Backend.Healthy:
		r.counters.BackendFailures++
		f.note(slog.LevelWarn, "replica's engine is unhealthy", r)
	case !r.push.Backend.Healthy && p.Backend.Healthy:
		f.note(slog.LevelInfo, "replica's engine is healthy", r)
	}
	r.take(p, now)
	f.refresh(r, now)
	f.offer(r, now)
	return nil
}

// Farewell takes a replica out of service. Its requests in flight go on.
func (f *Fleet) Farewell(farewell wire.Farewell) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.replicas[farewell.PeerID]
	if r == nil || r.push.Instance != farewell.Instance {
		return
	}
	r.saidFarewell = true
	if r.presence != gone {
		f.remove(r, "replica left")
		f.dispatch(r.model, time.Now(), nil)
	}
}

// Deafen says that pushes can no longer arrive, so that an agent's silence means nothing.
func (f *Fleet) Deafen() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.deaf = true
}

// Run keeps up what changes with time alone, until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			f.sweep()
		case <-ctx.Done():
			f.mu.Lock()
			defer f.mu.Unlock()
			for _, r := range f.replicas {
				r.pool.Close()
			}
			return
		}
	}
}

func (f *Fleet) sweep() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	for _, r := range f.replicas {
		r.pool.Prune(now)
		// An agent that pushes seldom is given three of its intervals.
		silence, patience := now.Sub(r.seen), max(f.options.UnhealthyAfter, 3*r.push.Interval)
		switch {
		case r.presence == gone:
			if r.active == 0 && (silence > remembered || len(f.replicas) > maxReplicas/2) {
				f.forget(r)
			}
			continue
		case f.deaf:
		case r.presence == silent && silence >= patience+f.options.RemoveAfter-f.options.UnhealthyAfter:
			f.remove(r, "replica removed after its agent fell silent")
		case r.presence == present && silence >= patience:
			r.presence = silent
			r.counters.AgentFailures++
			f.note(slog.LevelWarn, "replica's agent is silent", r)
		}
		f.refresh(r, now)
	}
	for _, m := range f.models {
		f.dispatch(m, now, nil)
	}
}

// refresh brings a replica's signals up to now, and starts the holds that they call for.
func (f *Fleet) refresh(r *replica, now time.Time) {
	was := r.stalled
	r.refresh(now)
	f.policies.For(r.model.name).Observe(&r.values, &r.holds, now)
	if r.active > 0 && f.options.OnSignals != nil {
		f.options.OnSignals(r.id, &r.values)
	}
	if r.stalled && !was {
		f.note(slog.LevelWarn, "replica is stalled: it has work and makes no progress", r)
	} else if was && !r.stalled {
		f.note(slog.LevelInfo, "replica is no longer stalled", r)
	}
}

func (f *Fleet) add(p *wire.Push) *replica {
	m := f.models[p.Metadata.Model]
	if m == nil {
		m = &model{name: p.Metadata.Model, tally: newModelTally()}
		f.models[m.name] = m
	}
	r := &replica{id: p.PeerID, model: m, joined: time.Now(), push: new(wire.Push), durations: map[Answer]*wire.Histogram{}}
	i, _ := slices.BinarySearchFunc(m.replicas, r.id, func(other *replica, id string) int { return strings.Compare(other.id, id) })
	m.replicas = slices.Insert(m.replicas, i, r)
	f.replicas[r.id] = r
	return r
}

func (f *Fleet) remove(r *replica, why string) {
	r.presence = gone
	r.counters.Disconnections++
	f.note(slog.LevelInfo, why, r)
}

func (f *Fleet) forget(r *replica) {
	m := r.model
	r.presence = gone
	r.pool.Close()
	delete(f.replicas, r.id)
	m.replicas = slices.DeleteFunc(m.replicas, func(other *replica) bool { return other == r })
	if len(m.replicas) == 0 {
		delete(f.models, m.name)
		f.dispatch(m, time.Now(), nil)
	}
}

func (f *Fleet) note(level slog.Level, text string, r *replica) {
	f.options.Log.Log(context.Background(), level, text, "peer_id", r.id, "model", r.model.name)
}
