package record

import "github.com/prometheus/client_golang/prometheus"

const bufferPrefix = "anvil_router_decision_buffer_"

// Describe sends nothing, which makes this an unchecked collector: a timing without samples has
// no series to describe.
func (*Recorder) Describe(chan<- *prometheus.Desc) {}

// Collect sends the gauges of the records in memory, and the counters of what was lost.
func (r *Recorder) Collect(ch chan<- prometheus.Metric) {
	out := emitter(ch)
	out.gauge(bufferPrefix+"capacity", "Finished records that memory can hold.", Capacity, nil)
	out.gauge("anvil_router_process_start_time_seconds", "When the router started, in Unix time.", float64(r.started.UnixMilli())/1e3, nil)
	all := r.finished()
	out.aggregate("", aggregateOf(all))
	for model, requests := range byModel(all) {
		out.aggregate(model, aggregateOf(requests))
	}
	for _, s := range r.sinks {
		for reason, lost := range map[string]uint64{"overrun": s.overrun.Load(), "write_failed": s.unwritten.Load()} {
			out.send("warpsight_router_records_lost_total", "Records that did not reach the decision log or the request log.",
				prometheus.CounterValue, float64(lost), prometheus.Labels{"sink": s.name, "reason": reason})
		}
	}
	if r.journal != nil {
		out.send("warpsight_router_journal_replaced_total", "Times that something else deleted, moved or emptied the decision log.",
			prometheus.CounterValue, float64(r.journal.Replaced()), nil)
	}
}

type emitter chan<- prometheus.Metric

func (e emitter) send(name, help string, kind prometheus.ValueType, value float64, labels prometheus.Labels) {
	desc := prometheus.NewDesc(name, help, nil, labels)
	metric, err := prometheus.NewConstMetric(desc, kind, value)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	e <- metric
}

func (e emitter) gauge(name, help string, value float64, labels prometheus.Labels) {
	e.send(name, help, prometheus.GaugeValue, value, labels)
}

func (e emitter) aggregate(model string, a *aggregate) {
	gauge := func(name, help string, value float64) {
		e.gauge(bufferPrefix+name, help+" of the records in memory.", value, prometheus.Labels{"model": model})
	}
	for outcome, n := range map[string]int64{"succeeded": a.succeeded, "failed": a.failed} {
		e.gauge(bufferPrefix+"requests", "Records in memory.", float64(n), prometheus.Labels{"model": model, "outcome": outcome})
	}
	gauge("prompt_tokens", "Reported and estimated prompt tokens", float64(a.promptTokens))
	gauge("completion_tokens", "Reported and estimated completion tokens", float64(a.completionTokens))
	gauge("request_bytes", "Request bytes", float64(a.requestBytes))
	gauge("response_bytes", "Reply bytes", float64(a.responseBytes))
	for i, timing := range timings {
		name, s := timing.name, a.timings[i]
		gauge(name+"_samples", "Number of "+name+" measurements", float64(s.Samples))
		if s.Samples > 0 {
			gauge(name+"_ms_average", "Mean "+name, *s.Average)
			gauge(name+"_ms_p50", "Median "+name, float64(s.P50.N))
			gauge(name+"_ms_p95", "95th percentile of "+name, float64(s.P95.N))
		}
	}
}
