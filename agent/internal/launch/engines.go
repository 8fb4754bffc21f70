package launch

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/warpsight/warpsight/agent/internal/engine"
	"github.com/warpsight/warpsight/internal/wire"
)

var readers = map[string]func(*reader){
	engine.VLLM:     (*reader).vllm,
	engine.SGLang:   (*reader).sglang,
	engine.TensorRT: (*reader).tensorRT,
	engine.LlamaCpp: (*reader).llamaCpp,
}

func (r *reader) other() { r.host, r.port = r.get("--host"), r.get("--port") }

func (r *reader) vllm() {
	r.readFile("--config")
	r.other()
	r.Key = r.get("--api-key", "VLLM_API_KEY")
	r.useCertificate(r.get("--ssl-certfile"))
	r.BatchLimit = positive(r.get("--max-num-seqs")) * r.vllmSchedulers()
	switch {
	case r.on("--headless"):
		r.NoURL = "a headless vLLM serves no HTTP"
	case r.get("--uds") != "":
		r.NoURL = "the engine listens on a Unix socket"
	}
	const off = "--disable-log-stats"
	if r.mayEdit && r.NoURL == "" && r.flags.has(off) {
		r.flags = slices.DeleteFunc(r.flags, func(word string) bool { return dashed(word) == off })
		r.notice("removed %s from the command, to read the engine's metrics", off)
	}
	if r.mayEdit && r.NoURL == "" && r.on(off) {
		r.notice("the engine's settings have disable-log-stats, so it exports no metrics")
	}
}

// vllmSchedulers counts the data-parallel engines behind this one server.
func (r *reader) vllmSchedulers() int {
	switch {
	case r.get("--data-parallel-rank", "-dpn") != "":
		return 1
	case r.on("--data-parallel-hybrid-lb"):
		return max(1, positive(r.get("--data-parallel-size-local", "-dpl")))
	}
	return max(1, positive(r.get("--data-parallel-size", "-dp")))
}

func (r *reader) sglang() {
	r.readFile("--config")
	r.other()
	r.Key = r.get("--api-key")
	r.useCertificate(r.get("--ssl-certfile"))
	if r.on("--is-embedding") {
		r.Capability = wire.CapabilityEmbedding
	}
	if !r.on("--enable-metrics") {
		r.add("--enable-metrics")
	}
}

func (r *reader) tensorRT() {
	read := r.readFile("--config", "--extra-llm-api-options")
	r.host, r.port = cmp.Or(r.get("--host"), "localhost"), r.get("--port")
	r.BatchLimit = positive(r.get("--max-batch-size"))
	switch {
	case r.on("--grpc"):
		r.NoURL = "with --grpc the engine serves no HTTP"
	case r.mayEdit && read && (!r.on("--return-perf-metrics") || !r.on("--enable-iter-perf-stats")):
		r.notice("no flag switches TensorRT-LLM's metrics on: set return_perf_metrics and enable_iter_perf_stats to true in its --config file")
	}
}

func (r *reader) llamaCpp() {
	r.host, r.port = r.get("--host", "LLAMA_ARG_HOST"), r.get("--port", "LLAMA_ARG_PORT")
	r.prefix = r.get("--api-prefix", "LLAMA_ARG_API_PREFIX")
	r.Key, _, _ = strings.Cut(r.get("--api-key", "LLAMA_API_KEY"), ",")
	r.readKeyFile(r.get("--api-key-file", "LLAMA_ARG_API_KEY_FILE"))
	r.useCertificate(r.get("--ssl-cert-file", "LLAMA_ARG_SSL_CERT_FILE"))
	switch {
	case r.on("--rerank", "--reranking", "LLAMA_ARG_RERANKING"):
		r.Capability = wire.CapabilityReranker
	case r.on("--embedding", "--embeddings", "LLAMA_ARG_EMBEDDINGS"):
		r.Capability = wire.CapabilityEmbedding
	}
	if strings.HasSuffix(r.host, ".sock") {
		r.NoURL = "the engine listens on a Unix socket"
		return
	}
	if r.get("--models-dir", "--models-preset", "LLAMA_ARG_MODELS_DIR", "LLAMA_ARG_MODELS_PRESET") != "" {
		r.MetricsTarget = "/metrics?" + url.Values{"model": {r.wishes.Model}, "autoload": {"false"}}.Encode()
		if r.wishes.Model == "" {
			r.NoScrape = "llama-server has metrics for each of its models; name one with --model"
		}
	}
	if positive(r.get("--sleep-idle-seconds")) > 0 {
		r.NoScrape = "a scrape could keep llama-server from sleeping; to scrape anyway, give --metrics-url"
	}
	if !r.on("--metrics", "LLAMA_ARG_ENDPOINT_METRICS") {
		r.add("--metrics")
	}
}
