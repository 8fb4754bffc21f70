package locate

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// chooseLimit bounds the delay of the workload's start. It leaves time for a library after one
// that hangs.
const chooseLimit = 5 * time.Second

// Choose returns, for each CUDA release, the first candidate that passes Vet, and the candidates
// that failed before it. Both lists keep the order of the search. It takes 5 seconds at most, and
// as a rule the time of one child.
func Choose(ctx context.Context, candidates []Candidate, environ []string) (good, rejected []Verdict) {
	ctx, cancel := context.WithTimeoutCause(ctx, chooseLimit,
		fmt.Errorf("the %v for trying libraries had run out", chooseLimit))
	defer cancel()

	// Releases are tried side by side, and the candidates for one release in turn.
	lanes := map[int][]int{}
	for i, c := range candidates {
		lanes[c.Major] = append(lanes[c.Major], i)
	}
	verdicts := make([]*Verdict, len(candidates))
	var wg sync.WaitGroup
	for major, lane := range lanes {
		wg.Go(func() {
			for _, i := range lane {
				verdicts[i] = new(Vet(ctx, candidates[i].Path, environ))
				if verdicts[i].Err == nil && verdicts[i].Major == major {
					return
				}
			}
		})
	}
	wg.Wait()

	for _, v := range verdicts {
		switch {
		case v == nil: // not needed
		case v.Err != nil:
			rejected = append(rejected, *v)
		case !slices.ContainsFunc(good, func(g Verdict) bool { return g.Major == v.Major }):
			good = append(good, *v)
		}
	}
	return good, rejected
}
