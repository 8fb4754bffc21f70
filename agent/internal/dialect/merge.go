package dialect

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/warpsight/warpsight/agent/internal/scrape"
	"github.com/warpsight/warpsight/internal/wire"
)

// copyLabels tell apart copies of one scheduler, which all report the same requests. Any other
// label, such as engine, dp_rank or model_name, tells apart different requests.
var copyLabels = []string{"tp_rank", "pp_rank", "moe_ep_rank", "pid"}

// fraction is the fullest of several caches.
func fraction(samples []scrape.Sample) *float64 {
	if len(samples) == 0 {
		return nil
	}
	var fullest float64
	for _, s := range samples {
		fullest = max(fullest, s.Value)
	}
	return new(min(fullest, 1))
}

// total counts each scheduler once, by the largest of its copies.
func total(samples []scrape.Sample) *float64 {
	// SGLang gives a queue's total under the empty priority, and its parts under the others.
	if totals := where(samples, "priority", ""); len(totals) > 0 {
		samples = totals
	}
	var schedulers []string
	largest := map[string]float64{}
	for _, s := range samples {
		id := scheduler(s)
		if _, seen := largest[id]; !seen {
			schedulers = append(schedulers, id)
		}
		largest[id] = max(largest[id], s.Value)
	}
	var sum float64
	for _, id := range schedulers {
		sum += largest[id]
	}
	if len(samples) == 0 || math.IsInf(sum, 0) {
		return nil
	}
	return &sum
}

func scheduler(s scrape.Sample) string {
	var id strings.Builder
	for _, label := range slices.Sorted(maps.Keys(s.Labels)) {
		if !slices.Contains(copyLabels, label) {
			id.WriteString(label + "\xff" + s.Labels[label] + "\xff")
		}
	}
	return id.String()
}

func where(samples []scrape.Sample, label, value string) []scrape.Sample {
	return slices.DeleteFunc(slices.Clone(samples), func(s scrape.Sample) bool { return s.Labels[label] != value })
}

func plainSum(samples []scrape.Sample) (sum float64) {
	for _, s := range samples {
		sum += s.Value
	}
	return sum
}

// otherReason takes the reasons that a push has no room for, or could not carry.
const otherReason = "other"

func byReason(samples []scrape.Sample) map[string]uint64 {
	groups := map[string][]scrape.Sample{}
	for _, s := range samples {
		reason := s.Labels["finished_reason"]
		if reason == "" {
			continue
		}
		if !wire.IsText(reason) || groups[reason] == nil && len(groups) >= wire.MaxFinishReasons-1 {
			reason = otherReason
		}
		groups[reason] = append(groups[reason], s)
	}
	counts := make(map[string]uint64, len(groups))
	for reason, group := range groups {
		if n := total(group); n != nil {
			counts[reason] = scrape.Count(*n)
		}
	}
	return counts
}

// histogram adds up all label sets. Buckets that cannot give a quantile are left out, and the mean stays.
func histogram(buckets, counts, sums []scrape.Sample) *wire.Histogram {
	h := &wire.Histogram{Count: scrape.Count(plainSum(counts)), Sum: plainSum(sums)}
	if h.Validate() != nil {
		return nil
	}
	upTo := map[float64]float64{}
	for _, s := range buckets {
		if s.Bound >= 0 {
			upTo[s.Bound] += s.Value
		}
	}
	bounds := slices.Sorted(maps.Keys(upTo))
	finite := len(bounds) - 1
	if finite < 1 || finite > wire.MaxBuckets || !math.IsInf(bounds[finite], 1) {
		return h
	}
	h.Bounds, h.Counts = bounds[:finite], make([]uint64, finite)
	var running uint64
	for i, bound := range h.Bounds {
		running = max(running, min(scrape.Count(upTo[bound]), h.Count)) // a page may be written in mid-update
		h.Counts[i] = running
	}
	return h
}
