package dialect

// A Dialect is how one family of servers names its metrics. Each list is in order of preference.
// Only the first name present counts, since some releases export a value under two.
type Dialect struct {
	prefixes []string

	kvCache, running, waiting, preemptions, batchLimit []name
	ttft, itl, promptLength, generationLength          []name
	finished                                           []name

	// All of pulse and heartbeat move only when the engine works. A heartbeat moves with every few
	// steps, so its standing still means something; a pulse may wait for the end of a request.
	pulse, heartbeat []name
	// loadLingers says that running and waiting may show work that has ended.
	loadLingers bool
	// Where they are written only now and then, report changes with them, and ended counts the
	// requests that they may still show.
	report, ended []name

	promptSpeed, generationSpeed speed
}

// A name picks a metric, or those of its series in which a label has a value.
type name struct{ metric, label, value string }

type speed struct{ gauge, tokens, seconds []name }

func names(metrics ...string) []name {
	list := make([]name, len(metrics))
	for i, metric := range metrics {
		list[i].metric = metric
	}
	return list
}

// VLLM is vLLM, alone or under Ray.
func VLLM() Dialect {
	return Dialect{
		prefixes:         []string{"vllm:", "vllm_", "ray_vllm:", "ray_vllm_"},
		kvCache:          names("kv_cache_usage_perc", "gpu_cache_usage_perc"),
		running:          names("num_requests_running"),
		waiting:          names("num_requests_waiting"),
		preemptions:      names("num_preemptions_total"),
		ttft:             names("time_to_first_token_seconds"),
		itl:              names("inter_token_latency_seconds", "time_per_output_token_seconds"),
		promptLength:     names("request_prompt_tokens"),
		generationLength: names("request_generation_tokens"),
		finished:         names("request_success_total"),
		heartbeat:        names("generation_tokens_total", "prompt_tokens_total"),
	}
}

// NIM is NVIDIA's packaging of an engine, with vLLM's names and no prefix.
func NIM() Dialect {
	d := VLLM()
	d.prefixes, d.batchLimit = []string{""}, names("num_request_max")
	return d
}

// SGLang counts tokens when a request ends, but its scheduler reports every 40 steps. Once
// idle, it can take 30 s to report that.
func SGLang() Dialect {
	return Dialect{
		prefixes:         []string{"sglang:", "sglang_"},
		kvCache:          names("token_usage"),
		running:          names("num_running_reqs", "num_requests_running"),
		waiting:          names("num_queue_reqs", "num_requests_waiting"),
		preemptions:      names("num_retracted_requests_total"),
		batchLimit:       names("max_running_requests"),
		ttft:             names("time_to_first_token_seconds"),
		itl:              names("inter_token_latency_seconds", "time_per_output_token_seconds"),
		promptLength:     names("prompt_tokens_histogram", "request_prompt_tokens"),
		generationLength: names("generation_tokens_histogram", "request_generation_tokens"),
		pulse:            names("generation_tokens_total", "prompt_tokens_total", "inter_token_latency_seconds_count"),
		heartbeat:        names("realtime_tokens_total", "gen_throughput", "num_used_tokens"),
		report:           names("gen_throughput", "num_used_tokens"),
		ended:            names("num_requests_total", "num_aborted_requests_total"),
	}
}

// TensorRT is trtllm-serve, which updates everything when a request ends. Its first releases had no prefix.
func TensorRT() Dialect {
	return Dialect{
		prefixes:    []string{"trtllm_", ""},
		kvCache:     names("kv_cache_utilization"),
		running:     names("num_requests_running"),
		waiting:     names("num_requests_waiting"),
		ttft:        names("time_to_first_token_seconds"),
		itl:         names("time_per_output_token_seconds"),
		finished:    names("request_success_total"),
		pulse:       names("generation_tokens_total", "prompt_tokens_total", "time_to_first_token_seconds_count"),
		loadLingers: true,
	}
}

// Triton is the TensorRT-LLM backend of Triton, where a label picks the quantity.
func Triton() Dialect {
	return Dialect{
		prefixes:    []string{"nv_trt_llm_"},
		kvCache:     []name{{"kv_cache_block_metrics", "kv_cache_block_type", "fraction"}},
		running:     []name{{"request_metrics", "request_type", "active"}},
		waiting:     []name{{"request_metrics", "request_type", "waiting"}},
		batchLimit:  []name{{"request_metrics", "request_type", "max"}},
		heartbeat:   []name{{"general_metrics", "general_type", "iteration_counter"}},
		loadLingers: true, // they describe the last iteration, and none runs while it is idle
	}
}

// LlamaCpp has no heartbeat that could show a hang: the loop that decodes also answers scrapes.
// Its KV use and histograms are read in case a build exports them.
func LlamaCpp() Dialect {
	return Dialect{
		prefixes:        []string{"llamacpp:", "llamacpp_"},
		kvCache:         names("kv_cache_usage_ratio"),
		running:         names("requests_processing"),
		waiting:         names("requests_deferred"),
		ttft:            names("time_to_first_token_seconds"),
		itl:             names("time_per_output_token_seconds"),
		pulse:           names("tokens_predicted_total", "prompt_tokens_total", "n_decode_total"),
		promptSpeed:     speed{names("prompt_tokens_seconds"), names("prompt_tokens_total"), names("prompt_seconds_total")},
		generationSpeed: speed{names("predicted_tokens_seconds"), names("tokens_predicted_total"), names("tokens_predicted_seconds_total")},
	}
}
