package exposition

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	promlabels "github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"
)

// history is the scrapes so far, by series.
type history map[string]promql.Series

func (h history) add(at time.Time, samples map[string]sample) {
	for key, s := range samples {
		h[key] = promql.Series{Metric: s.labels, Floats: append(h[key].Floats, promql.FPoint{T: at.UnixMilli(), F: s.value})}
	}
}

func (h history) match(_ bool, _ *storage.SelectHints, matchers ...*promlabels.Matcher) storage.SeriesSet {
	set := new(seriesSet)
	for _, s := range h {
		if !slices.ContainsFunc(matchers, func(m *promlabels.Matcher) bool { return !m.Matches(s.Metric.Get(m.Name)) }) {
			set.series = append(set.series, s)
		}
	}
	return set
}

type seriesSet struct {
	series []promql.Series
	next   int
}

func (s *seriesSet) Next() bool                        { s.next++; return s.next <= len(s.series) }
func (s *seriesSet) At() storage.Series                { return promql.NewStorageSeries(s.series[s.next-1]) }
func (s *seriesSet) Err() error                        { return nil }
func (s *seriesSet) Warnings() annotations.Annotations { return nil }

func TestDocumentedQueries(t *testing.T) {
	f, scrapes := newFixture(t, nodeContext), history{}
	for second := range uint64(310) {
		if f.work(second + 1); second%5 == 0 {
			scrapes.add(f.clock, f.scrape())
		}
	}
	queryable := &storage.MockQueryable{MockQuerier: &storage.MockQuerier{SelectMockFunction: scrapes.match}}
	engine := promql.NewEngine(promql.EngineOpts{MaxSamples: 1e6, Timeout: time.Minute})

	type values = map[string]float64
	for _, c := range []struct {
		query, by string
		want      values
	}{
		{`topk(20, rate(cuda_kernels_nanoseconds_total[1m]))`, "kernel", values{"nvjet_a": 9000, "vllm::rms_norm_kernel": 2000, "my_gemm": 1000}},
		{`sum by (category) (rate(cuda_kernels_nanoseconds_total[1m]))`, "category", values{"gemm": 10_000, "norm": 2000}},
		{`rate(cuda_kernels_nanoseconds_total[1m]) / rate(cuda_kernels_nanoseconds_samples_total[1m])`, "library", values{"cuBLAS": 3000, "vllm": 200, "": 1000}},
		{`rate(cuda_graphs_nanoseconds_total[1m])`, "graph", values{"1300dfa58f5d11ad": 50_000}},
		{`histogram_quantile(0.95, sum by (le) (rate(vllm:e2e_request_latency_seconds_bucket[5m])))`, "", values{"": 1.5}},
		{`histogram_quantile(0.75, sum by (le) (rate(cuda_device_idle_gap_nanoseconds_bucket[5m])))`, "", values{"": 111}},
		{`rate(http_request_size_bytes_sum[1m]) / rate(http_request_size_bytes_count[1m])`, "", values{"": 300}},
		{`process_memory_usage_bytes * on(host_name) group_left(instance_id) graphsignal_profiler_info`, "instance_id", values{"0123456789ab": 1 << 30}},
		{`sum by (reason) (rate(warpsight_records_lost_total[5m]))`, "reason", values{"ring_full": 0}},
	} {
		query, err := engine.NewInstantQuery(t.Context(), queryable, nil, c.query, f.clock)
		if err != nil {
			t.Fatal(err)
		}
		result := query.Exec(t.Context())
		vector, err := result.Vector()
		if err != nil || len(result.Warnings) > 0 {
			t.Errorf("%s: %v %v", c.query, err, result.Warnings)
		}
		got := values{}
		for _, s := range vector {
			got[s.Metric.Get(c.by)] += s.F
		}
		query.Close()
		if diff := cmp.Diff(c.want, got, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.query, diff)
		}
	}
}
