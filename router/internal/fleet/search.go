package fleet

import (
	"slices"
	"time"

	"github.com/warpsight/warpsight/internal/wire"
	"github.com/warpsight/warpsight/router/internal/affinity"
	"github.com/warpsight/warpsight/router/internal/policy"
	"github.com/warpsight/warpsight/router/internal/refusal"
)

const maxPassed = 16

// A Search is one request's way through its policy. The caller sets the fields up to OnQueue,
// and may read the others between calls of [Fleet.Acquire].
type Search struct {
	Model, Capability, Tenant string
	// Key is for prefix-affinity. Without one, that strategy picks the least loaded.
	Key *affinity.Key

	// OnQueue, if set, is called when the request begins to wait.
	OnQueue func()

	Policies *policy.Set   // if nil, the set that is active when the request begins
	Passed   []Pass        // the first replicas that were passed over
	Omitted  int           // how many more there were
	Waited   time.Duration // in the queue

	step     int        // those before it are spent
	tries    int        // failures in that step
	failed   []*replica // in that step
	failures int        // in all steps

	awaited      *replica  // the full replica for which it last let a slot go by
	awaitedSince time.Time // set once, so that the waits of a request do not add up
}

// A Pass says why a step did not consider a replica.
type Pass struct {
	PeerID, Step string
	Reason       Reason
	Drop         policy.Drop // for Gated
}

// A Reason is why a replica was passed over.
type Reason string

// The reasons, in the order in which they are looked for.
const (
	Unhealthy Reason = "unhealthy"
	Unmatched Reason = "match"
	Failed    Reason = "failed"
	Stalled   Reason = "stalled"
	Gated     Reason = "gate"
	Full      Reason = "full"
)

// A selection is one look at a model's replicas on behalf of a search.
type selection struct {
	*Search
	model *model
	now   time.Time
	again bool // the request has been counted already, and is waiting

	steps      []policy.Step
	capability string
	avoidStall bool
}

// A choice is what one step found.
type choice struct {
	replica *replica
	trial   *policy.Drop // the gate that the replica is let through
	full    bool         // some replica lacked nothing but a slot
}

// find returns a slot, or a refusal, or neither if the request should wait.
func (sel selection) find(mayWait bool) (*Slot, *refusal.Error) {
	if err := sel.survey(); err != nil {
		return nil, err
	}
	full := false
	for i := sel.step; i < len(sel.steps); i++ {
		c := sel.choose(i, mayWait)
		if c.replica != nil {
			return c.replica.lend(sel.Search, i, c.trial, sel.now), nil
		}
		if full = full || c.full; full && mayWait {
			return nil, nil
		}
	}
	switch {
	case full:
		return nil, refusal.NoCapacity.New("every replica of %q is at capacity", sel.Model)
	case sel.failures > 0:
		return nil, refusal.NoReplica.New("no replica of %q is left to try after %d failed", sel.Model, sel.failures)
	default:
		return nil, refusal.NoReplica.New("every replica of %q is unhealthy or excluded by the policy", sel.Model)
	}
}

// survey settles what holds for all steps: which capability serves, and whether a stall counts.
func (sel *selection) survey() *refusal.Error {
	sel.steps = sel.Policies.For(sel.Model).Steps
	offered := func(capability string) bool {
		return slices.ContainsFunc(sel.model.replicas, func(r *replica) bool {
			return r.presence != gone && r.push.Metadata.Capability == capability
		})
	}
	switch {
	case offered(sel.Capability):
		sel.capability = sel.Capability
	case offered(wire.CapabilityLLM): // the default of agents, so the engine may well serve more
		sel.capability = wire.CapabilityLLM
	case sel.again || sel.failures > 0:
		return refusal.NoReplica.New("the last replica of %q has left", sel.Model)
	default:
		return refusal.ModelNotFound.New("no replica serves %q on this route; GET /v1/models lists the models", sel.Model)
	}
	// A stall is an inference, so it never takes the last replica out.
	sel.avoidStall = slices.ContainsFunc(sel.model.replicas, func(r *replica) bool {
		return r.healthy() && !r.stalled && r.push.Metadata.Capability == sel.capability &&
			slices.ContainsFunc(sel.steps, func(step policy.Step) bool { return step.Match.Admits(&r.labels) })
	})
	return nil
}

// choose runs one step. A replica that is due for a trial goes before the strategy's pick.
func (sel *selection) choose(i int, mayWait bool) choice {
	var c choice
	m := sel.model
	candidates, free := m.scratch[:0], false
	defer func() { clear(candidates); m.scratch = candidates }()
	for _, r := range m.replicas {
		if r.presence == gone || r.push.Metadata.Capability != sel.capability {
			continue
		}
		reason, drop := sel.objection(i, r)
		switch {
		case reason == "":
			candidates, free = append(candidates, r), true
			continue
		case reason == Gated && r.isDueForTrial(drop, sel.now):
			return choice{replica: r, trial: new(drop)}
		case reason == Full:
			candidates, c.full = append(candidates, r), true
			if !sel.again {
				r.counters.Rejected++
			}
		}
		sel.pass(Pass{r.id, sel.steps[i].Name, reason, drop})
	}
	if free {
		c.replica = sel.pick(sel.steps[i].Strategy, candidates, mayWait)
	}
	return c
}

// objection tries gates before slots, since a gated replica is not worth waiting for.
func (sel *selection) objection(i int, r *replica) (Reason, policy.Drop) {
	step := &sel.steps[i]
	switch {
	case !r.healthy():
		return Unhealthy, policy.Drop{}
	case !step.Match.Admits(&r.labels):
		return Unmatched, policy.Drop{}
	case i == sel.step && slices.Contains(sel.failed, r):
		return Failed, policy.Drop{}
	case r.stalled && sel.avoidStall:
		return Stalled, policy.Drop{}
	}
	if len(step.Rules) > 0 {
		r.readAge(sel.now)
		if drop, dropped := step.Gate(&r.values, &r.holds, sel.now); dropped {
			return Gated, drop
		}
	}
	if r.full() {
		return Full, policy.Drop{}
	}
	return "", policy.Drop{}
}

// pass keeps a replica's first objection of each kind in each step.
func (s *Search) pass(p Pass) {
	switch {
	case len(s.Passed) == maxPassed:
		s.Omitted++
	case !slices.ContainsFunc(s.Passed, func(q Pass) bool { return q.PeerID == p.PeerID && q.Step == p.Step && q.Reason == p.Reason }):
		s.Passed = append(s.Passed, p)
	}
}

// fail moves the search on after a failed attempt. A trial costs the request none of its tries.
func (s *Search) fail(slot *Slot, defaultTries int) {
	if slot.step != s.step {
		s.step, s.tries, s.failed = slot.step, 0, nil
	}
	s.failures++
	s.failed = append(s.failed, slot.replica)
	if slot.Trial == nil {
		s.tries++
	}
	allowed := s.Policies.For(s.Model).Steps[s.step].MaxTries
	if allowed <= 0 {
		allowed = defaultTries
	}
	if s.tries >= allowed {
		s.step, s.tries, s.failed = s.step+1, 0, nil
	}
}
