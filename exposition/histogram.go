package exposition

import (
	"math"
	"slices"
	"strconv"

	dto "github.com/prometheus/client_model/go"

	"github.com/warpsight/warpsight/signals"
)

func (s *scrape) addHistogram(m *signals.Metric) {
	name, d := metricName(m.Name), m.Stats.Distribution
	l := s.labels(m.Tags).reserve("le").finish()
	suffixes := []string{"", "_bucket", "_count", "_sum"}
	if d.Min.Valid() {
		suffixes = append(suffixes, "_min", "_max")
	}
	if !s.claim(owner{m.Type, name}, suffixes...) || !s.unique(name, l) {
		return
	}

	h := &dto.Histogram{SampleCount: &d.Count, Bucket: make([]*dto.Bucket, len(d.Buckets))}
	for i := range d.Buckets {
		h.Bucket[i] = &dto.Bucket{UpperBound: &d.Buckets[i].UpperBound, CumulativeCount: &d.Buckets[i].Count}
	}
	if d.Sum.Valid() {
		h.SampleSum = new(d.Sum.Float64())
	}
	f := s.family(name, dto.MetricType_HISTOGRAM, help(m))
	f.Metric = append(f.Metric, &dto.Metric{Label: l, Histogram: h})
	if d.Min.Valid() {
		addSample(s.family(name+"_min", dto.MetricType_GAUGE, help(m)+", smallest of the run"), l, d.Min.Float64())
		addSample(s.family(name+"_max", dto.MetricType_GAUGE, help(m)+", largest of the run"), l, d.Max.Float64())
	}
}

// splitSumless rewrites each histogram family in which a sum is unknown as
// untyped families that hold the same series. As a histogram, the encoder would
// print the missing sum as 0.
func (s *scrape) splitSumless() {
	sumless := func(m *dto.Metric) bool { return m.Histogram.SampleSum == nil }
	for _, f := range s.sorted() {
		if f.GetType() != dto.MetricType_HISTOGRAM || !slices.ContainsFunc(f.Metric, sumless) {
			continue
		}
		delete(s.families, f.GetName())
		for _, m := range f.Metric {
			eachPart(m, func(suffix string, l labels, value float64) {
				addSample(s.family(f.GetName()+suffix, dto.MetricType_UNTYPED, f.GetHelp()), l, value)
			})
		}
	}
}

// eachPart visits the plain series that make up a histogram.
func eachPart(m *dto.Metric, visit func(suffix string, l labels, value float64)) {
	h := m.Histogram
	for _, b := range h.Bucket {
		visit("_bucket", withBound(m.Label, b.GetUpperBound()), float64(b.GetCumulativeCount()))
	}
	visit("_bucket", withBound(m.Label, math.Inf(1)), float64(h.GetSampleCount()))
	visit("_count", m.Label, float64(h.GetSampleCount()))
	if h.SampleSum != nil {
		visit("_sum", m.Label, h.GetSampleSum())
	}
}

func withBound(l labels, bound float64) labels {
	return append(slices.Clone(l), pair("le", strconv.FormatFloat(bound, 'g', -1, 64))).finish()
}
