package record

import (
	"cmp"
	"math"
	"slices"

	"github.com/warpsight/warpsight/router/internal/meter"
)

// timings are the durations that are summarised, each named without its "_ms".
var timings = [...]struct {
	name string
	of   func(*Request) Number
}{
	{"latency", func(q *Request) Number { return positive(q.latency().N) }},
	{"readiness_check", func(q *Request) Number { return q.ifSelected(q.selecting) }},
	{"upstream_duration", (*Request).upstreamDuration},
	{"time_to_first_content", func(q *Request) Number { return q.since(q.reply.FirstContent) }},
	{"time_to_first_output", func(q *Request) Number { return q.since(q.reply.FirstOutput) }},
}

// An aggregate sums up finished requests.
type aggregate struct {
	succeeded, failed                int64
	promptTokens, completionTokens   int64
	requestBytes, responseBytes      int64
	promptSources, completionSources map[meter.Source]int
	finishes                         map[meter.Finish]int
	timings                          [len(timings)]summary
}

// A summary of no samples has no figures.
type summary struct {
	Samples int      `json:"samples"`
	Average *float64 `json:"average"`
	P50     Number   `json:"p50"`
	P95     Number   `json:"p95"`
}

const unknownFinish meter.Finish = "unknown"

func aggregateOf(requests []*Request) *aggregate {
	sources := func() map[meter.Source]int {
		return map[meter.Source]int{meter.Upstream: 0, meter.Estimated: 0, meter.Unknown: 0}
	}
	a := &aggregate{
		promptSources: sources(), completionSources: sources(),
		finishes: map[meter.Finish]int{meter.Stop: 0, meter.Length: 0, meter.ToolCalls: 0, meter.ContentFilter: 0, unknownFinish: 0},
	}
	var samples [len(timings)][]int64
	for _, q := range requests {
		a.add(q)
		for i, timing := range timings {
			if ms := timing.of(q); ms.Known {
				samples[i] = append(samples[i], ms.N)
			}
		}
	}
	for i := range samples {
		a.timings[i] = summarise(samples[i])
	}
	return a
}

func (a *aggregate) add(q *Request) {
	if q.result.Succeeded() {
		a.succeeded++
	} else {
		a.failed++
	}
	prompt, completion := q.prompt(), q.completion()
	a.promptTokens = min(a.promptTokens+prompt.N, maxNumber)
	a.completionTokens = min(a.completionTokens+completion.N, maxNumber)
	a.requestBytes += q.route.Bytes
	a.responseBytes += q.reply.Bytes
	a.promptSources[prompt.Source]++
	a.completionSources[completion.Source]++
	a.finishes[cmp.Or(q.reply.Finish, unknownFinish)]++
}

func summarise(samples []int64) summary {
	if len(samples) == 0 {
		return summary{}
	}
	slices.Sort(samples)
	var sum float64
	for _, ms := range samples {
		sum += float64(ms)
	}
	average := math.Round(sum/float64(len(samples))*1000) / 1000
	nearestRank := func(percent int) Number { return Number{samples[(len(samples)*percent+99)/100-1], true} }
	return summary{len(samples), &average, nearestRank(50), nearestRank(95)}
}

func (a *aggregate) object() object {
	o := object{
		"requests":             object{"total": a.succeeded + a.failed, "succeeded": a.succeeded, "failed": a.failed},
		"tokens":               object{"prompt": a.promptTokens, "completion": a.completionTokens, "total": a.promptTokens + a.completionTokens},
		"bytes":                object{"request": a.requestBytes, "response": a.responseBytes, "total": a.requestBytes + a.responseBytes},
		"usage_sources":        object{"prompt": a.promptSources, "completion": a.completionSources},
		"finish_reason_counts": a.finishes,
	}
	for i, timing := range timings {
		o[timing.name+"_ms"] = a.timings[i]
	}
	return o
}

// byModel groups requests in their order, leaving out those that named no served model.
func byModel(requests []*Request) map[string][]*Request {
	groups := map[string][]*Request{}
	for _, q := range requests {
		if q.route.Model != "" {
			groups[q.route.Model] = append(groups[q.route.Model], q)
		}
	}
	return groups
}
