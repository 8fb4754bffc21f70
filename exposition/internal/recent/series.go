package recent

import (
	"bytes"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
)

// chunkSamples is small because memory is freed a chunk at a time.
const chunkSamples = 25

type series struct {
	hash uint64
	// labels share their text with the store. A labels.Labels would copy a kernel's symbol for
	// each of its series in each worker.
	labels []labels.Label
	seen   int64 // time of the last real sample
	ended  bool

	full     []chunk
	head     *chunkenc.XORChunk // nil until the next sample
	appender chunkenc.Appender
}

type chunk struct {
	last int64
	data []byte // never changed
}

func newSeries(hash uint64, sample Sample) *series {
	s := &series{hash: hash, labels: make([]labels.Label, 0, len(sample.Labels)+1)}
	s.labels = append(s.labels, labels.Label{Name: model.MetricNameLabel, Value: sample.Name})
	for _, l := range sample.Labels {
		s.labels = append(s.labels, labels.Label{Name: l.GetName(), Value: l.GetValue()})
	}
	return s
}

func (s *series) append(t int64, v float64) {
	if s.head == nil {
		s.head = chunkenc.NewXORChunk()
		s.appender, _ = s.head.Appender() // only reading earlier samples can fail
	}
	s.appender.Append(0, t, v)
	if s.head.NumSamples() == chunkSamples {
		s.full = append(s.full, chunk{t, bytes.Clone(s.head.Bytes())})
		s.head, s.appender = nil, nil
	}
}

func (s *series) dropBefore(t int64) {
	for len(s.full) > 0 && s.full[0].last < t {
		s.full = slices.Delete(s.full, 0, 1)
	}
}

func (s *series) label(name string) string {
	for _, l := range s.labels {
		if l.Name == name {
			return l.Value
		}
	}
	return ""
}

func (s *series) matches(matchers []*labels.Matcher) bool {
	return !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches(s.label(m.Name)) })
}

// since returns a view of the samples from oldest on, which later appends do not change.
func (s *series) since(oldest int64) storage.Series {
	chunks := slices.Clone(s.full)
	if s.head != nil {
		chunks = append(chunks, chunk{data: bytes.Clone(s.head.Bytes())})
	}
	return &storage.SeriesEntry{
		Lset: labels.New(s.labels...),
		// Decoded only when asked for, so that a query holds one series' points at a time.
		SampleIteratorFn: func(reuse chunkenc.Iterator) chunkenc.Iterator {
			return promql.NewStorageSeries(promql.Series{Floats: decode(chunks, oldest)}).Iterator(reuse)
		},
	}
}

func decode(chunks []chunk, oldest int64) []promql.FPoint {
	var (
		points = make([]promql.FPoint, 0, len(chunks)*chunkSamples)
		reader chunkenc.XORChunk
		it     chunkenc.Iterator
	)
	for _, c := range chunks {
		reader.Reset(c.data)
		for it = reader.Iterator(it); it.Next() != chunkenc.ValNone; {
			if t, v := it.At(); t >= oldest {
				points = append(points, promql.FPoint{T: t, F: v})
			}
		}
	}
	return points
}
