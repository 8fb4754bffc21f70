package findings

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/warpsight/warpsight/signals"
)

// A quantity is something that engines report, each under its own name.
type quantity int

const (
	running quantity = iota + 1
	waiting
	kvCache // share in use, of the fullest cache
	preemptions
	// A heartbeat moves with every few steps. A pulse may wait for the end of a request.
	heartbeat
	pulse
)

// spellings are by engine, and then by the name without its prefix and _total. TensorRT-LLM is
// listed without its request counts, which stay up after the work has ended.
var spellings = map[string]map[string]quantity{
	"vllm": {
		"num_requests_running": running, "num_requests_waiting": waiting, "num_preemptions": preemptions,
		"kv_cache_usage_perc": kvCache, "gpu_cache_usage_perc": kvCache,
		"generation_tokens": heartbeat, "prompt_tokens": heartbeat,
	},
	"sglang": {
		"num_running_reqs": running, "num_queue_reqs": waiting, "num_retracted_requests": preemptions, "token_usage": kvCache,
		"realtime_tokens": heartbeat, "gen_throughput": heartbeat, "num_used_tokens": heartbeat, "generation_tokens": pulse,
	},
	"llamacpp": {
		"requests_processing": running, "requests_deferred": waiting, "kv_cache_usage_ratio": kvCache,
		"n_decode": pulse, "tokens_predicted": pulse, "prompt_tokens": pulse,
	},
	"trtllm": {"kv_cache_utilization": kvCache, "generation_tokens": pulse},
}

// An engine is what one scrape said.
type engine map[quantity]float64

func quantityOf(name string) quantity {
	name = strings.TrimSuffix(strings.TrimPrefix(name, "ray_"), "_total")
	if i := strings.IndexAny(name, ":_"); i > 0 && spellings[name[:i]] != nil {
		return spellings[name[:i]][name[i+1:]]
	}
	return spellings["vllm"][name] // NVIDIA's NIM drops the prefix
}

// copyTags mark series that repeat another's requests, or a part of them.
var copyTags = []string{"tp_rank", "pp_rank", "moe_ep_rank", "priority"}

// readEngine adds up an engine's schedulers, each by the largest of its copies.
func readEngine(metrics []signals.Metric) engine {
	e, largest := engine{}, map[string]float64{}
	for _, m := range metrics {
		q, number := quantityOf(m.Name), cmp.Or(m.Stats.Total, m.Stats.Value)
		switch value := number.Float64(); {
		case !number.Valid():
		case q == kvCache:
			e[q] = max(e[q], value)
		default:
			tags := maps.Clone(m.Tags)
			maps.DeleteFunc(tags, func(tag, _ string) bool { return slices.Contains(copyTags, tag) })
			scheduler := fmt.Sprint(m.Name, tags)
			more := max(0, value-largest[scheduler])
			e[q], largest[scheduler] = e[q]+more, largest[scheduler]+more
		}
	}
	return e
}

// get returns NaN for what the engine does not report.
func (e engine) get(q quantity) float64 {
	if value, reported := e[q]; reported {
		return value
	}
	return math.NaN()
}

func (e engine) requests() float64 { return e.get(running) + e[waiting] }

func (e engine) movedSince(before engine) bool {
	return e[heartbeat] != before[heartbeat] || e[pulse] != before[pulse]
}
