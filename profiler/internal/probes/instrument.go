package probes

import (
	"math"

	"github.com/warpsight/warpsight/signals"
)

// An instrument writes what is new in one probe to the sink, or just keeps its series alive. It
// sends differences, because several libraries of a process, or its programs before and after an
// exec, may feed one series.
type instrument interface {
	publish(sink *signals.Sink)
}

type series struct {
	name string
	tags signals.Tags
}

// A total follows a word that only grows.
type total uint64

// advance returns the growth since the last call, allowing for a word that has wrapped. A word that
// fell, as when a device's copies land out of order, has to pass its old mark before it counts again.
func (t *total) advance(now uint64) uint64 {
	growth := now - uint64(*t)
	if now < uint64(*t) && growth > math.MaxInt64 {
		return 0
	}
	*t = total(now)
	return growth
}

type counter struct {
	series
	data *pair
	seen total
}

func (c *counter) publish(sink *signals.Sink) {
	sink.AddCounter(c.name, c.tags, c.seen.advance(c.data.value.Load()))
}

type gauge struct {
	series
	data   *pair
	set    bool
	bits   uint64
	latest *level
}

// A level is the last value given to a series by any of the gauges that feed it.
type level struct {
	key    string
	value  float64
	gauges int
}

func (g *gauge) publish(sink *signals.Sink) {
	if g.data.count.Load() == 0 {
		return
	}
	if bits := g.data.value.Load(); !g.set || bits != g.bits {
		g.set, g.bits, g.latest.value = true, bits, math.Float64frombits(bits)
	}
	sink.SetGauge(g.name, g.tags, g.latest.value)
}

type histogram struct {
	series
	data *distribution
	sum  total
	bins [binCount]total
}

func (h *histogram) publish(sink *signals.Sink) {
	var (
		bins  [binCount]uint64
		grew  bool
		delta signals.Histogram
	)
	for i := range bins {
		bins[i] = h.bins[i].advance(h.data.bins[i].Load())
		grew = grew || bins[i] > 0
	}
	// A writer counts the bin last, so a sum that grew alone waits for its observation.
	if grew {
		sum := h.sum.advance(h.data.sum.Load())
		delta = signals.HistogramOf(bins[:], 0, sum, h.data.min.Load(), h.data.max.Load())
	}
	sink.AddHistogram(h.name, h.tags, &delta)
}

type profile struct {
	series
	frames []frame
	deltas []signals.Frame
}

type frame struct {
	name           string
	data           *pair
	value, samples total
}

func (p *profile) publish(sink *signals.Sink) {
	p.deltas = p.deltas[:0]
	for i := range p.frames {
		f := &p.frames[i]
		samples, value := f.samples.advance(f.data.count.Load()), f.value.advance(f.data.value.Load())
		if samples > 0 || value > 0 {
			p.deltas = append(p.deltas, signals.Frame{Name: f.name, Value: value, Samples: samples})
		}
	}
	sink.AddProfile(p.name, p.tags, p.deltas)
}
