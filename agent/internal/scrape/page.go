package scrape

import (
	"math"

	"github.com/warpsight/warpsight/signals"
)

// A Page is the samples of one scrape. It is valid until its parser's next one.
type Page struct {
	samples []Sample
	byName  map[string][]Sample
}

// A Sample is one line of a page, with a finite value.
type Sample struct {
	*Line
	Value float64
}

// A Line is what stays the same about a sample from one scrape to the next.
type Line struct {
	Name   string
	Labels signals.Tags
	// Bound is the le label as a number, or NaN.
	Bound float64

	series *series
	part   part
}

// part is what a line gives to its series.
type part uint8

const (
	wholeValue part = iota
	bucket
	sum
	count
	quantile
)

// Samples returns the samples with exactly this name.
func (p *Page) Samples(name string) []Sample { return p.byName[name] }

// All returns every sample, in the page's order.
func (p *Page) All() []Sample { return p.samples }

// Count rounds a sample that counts something. Exporters write counts as floats.
func Count(v float64) uint64 { return signals.Float(math.Round(v)).Uint64() }

func (p *Page) reset() {
	p.samples = p.samples[:0]
	for name, list := range p.byName {
		p.byName[name] = list[:0]
	}
}

func (p *Page) add(s Sample) {
	p.samples = append(p.samples, s)
	p.byName[s.Name] = append(p.byName[s.Name], s)
}
