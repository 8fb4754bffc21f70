package dialect

import (
	"cmp"
	"slices"

	"github.com/warpsight/warpsight/agent/internal/scrape"
	"github.com/warpsight/warpsight/internal/wire"
)

// A Reading is what one page says. It shares nothing with the page, and is never changed.
type Reading struct {
	// Engine lacks what takes more than one page: age, speeds and recent latencies.
	Engine     wire.Engine
	BatchLimit *float64

	PromptSpeed, GenerationSpeed Speed

	// Pulse differs between two readings if the engine worked between them. If Live, the reverse holds too.
	Pulse []float64
	Live  bool
	// Load is the requests that were running or waiting when Report last changed, or 0 if that cannot
	// be trusted. Ended counts requests as they end, where Load may lag behind.
	Load, Ended float64
	Report      []float64
	// Birth differs between two readings of different processes, where the engine exports it.
	Birth float64
}

// Speed is an engine's own figure for tokens a second, and the totals behind it.
type Speed struct{ Gauge, Tokens, Seconds *float64 }

// Read reads a page in the first of the dialects that it speaks, and reports whether there is one.
func Read(page *scrape.Page, dialects []Dialect) (_ *Reading, understood bool) {
	for _, d := range dialects {
		r := reader{page: page, prefixes: d.prefixes}
		if reading := r.read(&d); r.found {
			return reading, true
		}
	}
	return &Reading{}, false
}

type reader struct {
	page     *scrape.Page
	prefixes []string
	found    bool
}

func (r *reader) read(d *Dialect) *Reading {
	e := wire.Engine{
		KVCacheUtilization: fraction(r.first(d.kvCache)),
		RunningRequests:    total(r.first(d.running)),
		WaitingRequests:    total(r.first(d.waiting)),
		PreemptionsTotal:   total(r.first(d.preemptions)),
		TTFT:               r.histogram(d.ttft),
		ITL:                r.histogram(d.itl),
		PromptTokens:       r.histogram(d.promptLength),
		GenerationTokens:   r.histogram(d.generationLength),
		FinishReasons:      byReason(r.first(d.finished)),
	}
	reading := &Reading{
		Engine:          e,
		BatchLimit:      total(r.first(d.batchLimit)),
		PromptSpeed:     r.speed(d.promptSpeed),
		GenerationSpeed: r.speed(d.generationSpeed),
	}
	if !d.loadLingers {
		reading.Load = orZero(e.RunningRequests) + orZero(e.WaitingRequests)
	}
	for _, n := range d.ended {
		reading.Ended += orZero(total(r.first([]name{n})))
	}
	for _, n := range d.report {
		reading.Report = append(reading.Report, plainSum(r.first([]name{n})))
	}
	for i, n := range slices.Concat(d.heartbeat, d.pulse) {
		samples := r.first([]name{n})
		reading.Live = reading.Live || i < len(d.heartbeat) && len(samples) > 0
		reading.Pulse = append(reading.Pulse, plainSum(samples))
	}
	reading.Birth = plainSum(r.page.Samples("process_start_time_seconds"))
	return reading
}

func (r *reader) speed(s speed) Speed {
	return Speed{total(r.first(s.gauge)), total(r.first(s.tokens)), total(r.first(s.seconds))}
}

// first returns the samples of the first spelling that the page has.
func (r *reader) first(spellings []name) []scrape.Sample {
	for _, n := range spellings {
		for _, prefix := range r.prefixes {
			samples := r.page.Samples(prefix + n.metric)
			if n.label != "" {
				samples = where(samples, n.label, n.value)
			}
			if len(samples) > 0 {
				r.found = true
				return samples
			}
		}
	}
	return nil
}

func (r *reader) histogram(spellings []name) *wire.Histogram {
	for _, n := range spellings {
		for _, prefix := range r.prefixes {
			stem := prefix + n.metric
			counts, sums := r.page.Samples(stem+"_count"), r.page.Samples(stem+"_sum")
			if len(counts) > 0 && len(sums) > 0 {
				r.found = true
				return histogram(r.page.Samples(stem+"_bucket"), counts, sums)
			}
		}
	}
	return nil
}

func orZero(v *float64) float64 { return *cmp.Or(v, new(0.0)) }
