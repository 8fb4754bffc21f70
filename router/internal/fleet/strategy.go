package fleet

import "github.com/warpsight/warpsight/router/internal/policy"

// pick chooses among the replicas that a step admits: at least one, in the order of their peer ids.
func (*selection) pick(_ policy.Strategy, candidates []*replica) *replica {
	return leastLoaded(candidates)
}

// leastLoaded has the smallest share of its capacity in flight, and of equals it is the first.
func leastLoaded(candidates []*replica) *replica {
	best := candidates[0]
	for _, r := range candidates[1:] {
		if r.active*best.push.Metadata.Capacity < best.active*r.push.Metadata.Capacity {
			best = r
		}
	}
	return best
}
