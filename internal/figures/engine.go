package figures

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/warpsight/warpsight/signals"
)

// Engine is an inference engine's load and latency over a span.
type Engine struct {
	Name                string         `json:"name"`
	Running             signals.Number `json:"running"`
	Waiting             signals.Number `json:"waiting"`
	KVCachePercent      signals.Number `json:"kv_cache_percent"`
	PrefixHitPercent    signals.Number `json:"prefix_hit_percent"`
	PromptTokens        signals.Number `json:"prompt_tokens"`
	GenerationTokens    signals.Number `json:"generation_tokens"`
	PromptTokenRate     signals.Number `json:"prompt_tokens_per_second"`
	GenerationTokenRate signals.Number `json:"generation_tokens_per_second"`
	TTFT                Latency        `json:"ttft"`
	TPOT                Latency        `json:"tpot"`
	EndToEnd            Latency        `json:"end_to_end"`
}

// Latency has an exact mean. Its percentiles are the upper bounds of the engine's buckets.
type Latency struct {
	MeanNS signals.Number `json:"mean_ns"`
	P50NS  signals.Number `json:"p50_ns"`
	P95NS  signals.Number `json:"p95_ns"`
}

// Engines are told by the prefix of their metrics. NIM and early TensorRT-LLM have none.
var enginePrefixes = []struct{ prefix, name string }{
	{"vllm:", "vLLM"},
	{"vllm_", "vLLM"},
	{"ray_vllm:", "vLLM"},
	{"ray_vllm_", "vLLM"},
	{"sglang:", "SGLang"},
	{"sglang_", "SGLang"},
	{"trtllm_", "TensorRT-LLM"},
	{"nv_trt_llm_", "Triton"},
	{"llamacpp:", "llama.cpp"},
	{"llamacpp_", "llama.cpp"},
	{"", "engine"},
}

// Spellings, in order of preference. Only the first one present counts, as some releases export two.
// In Triton a label picks the quantity, which is written name/label/value.
var (
	running          = []string{"num_running_reqs", "num_requests_running", "requests_processing", "request_metrics/request_type/active"}
	waiting          = []string{"num_queue_reqs", "num_requests_waiting", "requests_deferred", "request_metrics/request_type/waiting"}
	prefixHits       = []string{"prefix_cache_hits", "gpu_prefix_cache_hits"}
	prefixQueries    = []string{"prefix_cache_queries", "gpu_prefix_cache_queries"}
	prefixHitRatio   = []string{"cache_hit_rate", "gpu_prefix_cache_hit_rate"}
	promptTokens     = []string{"prompt_tokens"}
	generationTokens = []string{"generation_tokens", "tokens_predicted"}
	generationSpeed  = []string{"gen_throughput"}
	generationTime   = []string{"tokens_predicted_seconds"}
	ttft             = []string{"time_to_first_token_seconds"}
	tpot             = []string{"inter_token_latency_seconds", "time_per_output_token_seconds"}
	endToEnd         = []string{"e2e_request_latency_seconds"}
	kvCache          = []string{
		"kv_cache_usage_perc", "gpu_cache_usage_perc", "token_usage", "kv_cache_utilization", "kv_cache_usage_ratio",
		"kv_cache_block_metrics/kv_cache_block_type/fraction",
	}
)

// copyLabels tell apart copies of one scheduler, which all report the same requests.
var copyLabels = []string{"tp_rank", "pp_rank", "moe_ep_rank"}

// Engine returns the engine's figures, or nil where the document has none.
func (s *Span) Engine() *Engine {
	for _, e := range enginePrefixes {
		d := dialect{s, e.prefix}
		if len(d.find(slices.Concat(running, ttft, generationTokens))) > 0 {
			return d.read(e.name)
		}
	}
	return nil
}

type dialect struct {
	*Span
	prefix string
}

func (d dialect) read(name string) *Engine {
	level := func(s Series) float64 { return s.Stats.Value.Float64() }
	count := func(s Series) float64 { return s.Stats.Total.Float64() }
	total := func(spellings []string, of func(Series) float64) float64 {
		return overSchedulers(d.find(spellings), of)
	}
	rate := func(spellings []string) float64 { return total(spellings, Series.Rate) }
	e := &Engine{
		Name:             name,
		Running:          signals.Float(total(running, level)),
		Waiting:          signals.Float(total(waiting, level)),
		KVCachePercent:   signals.Float(100 * d.fullest(kvCache)),
		PrefixHitPercent: signals.Float(100 * firstMeasured(Ratio(rate(prefixHits), rate(prefixQueries)), d.fullest(prefixHitRatio))),
		PromptTokens:     signals.Float(total(promptTokens, count)),
		GenerationTokens: signals.Float(total(generationTokens, count)),
		TTFT:             latency(d.find(ttft)),
		TPOT:             latency(d.find(tpot)),
		EndToEnd:         latency(d.find(endToEnd)),
	}
	if !d.Whole { // an engine counts from its own start, which may be long before the run's
		e.PromptTokenRate = signals.Float(rate(promptTokens))
		e.GenerationTokenRate = signals.Float(firstMeasured(rate(generationTokens), total(generationSpeed, level)))
	}
	if !e.TPOT.MeanNS.Valid() { // llama.cpp has no histograms
		e.TPOT.MeanNS = signals.Float(1e9 * Ratio(rate(generationTime), rate(generationTokens)))
	}
	return e
}

func firstMeasured(a, b float64) float64 { return either(a, b, a) }

// find leaves out series with a process: those are probes, which may take any name.
func (d dialect) find(spellings []string) []Series {
	for _, spelling := range spellings {
		name, selector, _ := strings.Cut(spelling, "/")
		label, value, _ := strings.Cut(selector, "/")
		if found := d.Select(d.prefix+name, signals.Tags{"process.pid": "", label: value}); len(found) > 0 {
			return found
		}
	}
	return nil
}

func (d dialect) fullest(spellings []string) float64 {
	largest := math.NaN()
	for _, s := range d.find(spellings) {
		largest = larger(largest, s.Stats.Value.Float64())
	}
	return largest
}

// overSchedulers counts each scheduler once, by the largest of its copies.
func overSchedulers(all []Series, of func(Series) float64) float64 {
	// SGLang gives a queue's total under the empty priority, and its parts under the others.
	hasTotals := slices.ContainsFunc(all, func(s Series) bool { return s.Tags["priority"] == "" })
	largest := map[string]float64{}
	for _, s := range all {
		if value := of(s); !math.IsNaN(value) && (!hasTotals || s.Tags["priority"] == "") {
			tags := maps.Clone(s.Tags)
			maps.DeleteFunc(tags, func(key, _ string) bool { return slices.Contains(copyLabels, key) })
			scheduler := fmt.Sprintf("%q", tags)
			largest[scheduler] = max(largest[scheduler], value)
		}
	}
	sum := math.NaN()
	for _, scheduler := range slices.Sorted(maps.Keys(largest)) {
		sum = Add(sum, largest[scheduler])
	}
	return sum
}

func latency(all []Series) Latency {
	sum, count, bins := math.NaN(), math.NaN(), map[float64]float64{}
	for _, s := range all {
		sum, count = Add(sum, s.Value), Add(count, s.Samples)
		for bound, n := range s.Bins {
			bins[bound] += n
		}
	}
	mean := Ratio(sum, count)
	return Latency{signals.Float(1e9 * mean), signals.Float(1e9 * quantile(bins, 0.5, mean)), signals.Float(1e9 * quantile(bins, 0.95, mean))}
}

// quantile returns the bound of the bin that holds rank q. The last bin also holds what lay above
// it, so where the mean shows that much did, its bound is no answer.
func quantile(bins map[float64]float64, q, mean float64) float64 {
	var count, below float64
	for _, n := range bins {
		count += n
	}
	bounds := slices.Sorted(maps.Keys(bins))
	for i, bound := range bounds {
		if below += bins[bound]; below > 0 && below >= q*count && (i < len(bounds)-1 || !(mean > bound)) {
			return bound
		}
	}
	return math.NaN()
}
