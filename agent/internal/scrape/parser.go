package scrape

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"

	"github.com/warpsight/warpsight/signals"
)

// The limits of a page. MaxSeries leaves the other collectors room in the store.
const (
	MaxBytes  = 32 << 20
	MaxSeries = 3000

	maxSamples    = 50_000
	maxLabelBytes = 8 << 20 // names and labels of all samples together
)

// A Refusal is a page that was read and not used.
type Refusal struct {
	// Reason is its name in warpsight_records_lost.
	Reason string
	detail string
}

func (r *Refusal) Error() string { return r.detail }

// TooLarge is the refusal of a page of more than MaxBytes.
func TooLarge() error {
	return &Refusal{"engine_scrape_too_large", fmt.Sprintf("the page is larger than %d MiB", MaxBytes>>20)}
}

func malformed(err error) error {
	return &Refusal{"engine_scrape_malformed", fmt.Sprintf("the page is not Prometheus text: %.200s", err)}
}

func flood(limit int, what, at string) error {
	return &Refusal{"engine_scrape_cardinality", fmt.Sprintf("the page has more than %d %s; the limit was reached at %.100q", limit, what, at)}
}

// A Parser remembers the lines that it has met, so that a page much like the
// last costs one map lookup a sample. The zero value is ready.
type Parser struct {
	types  map[string]model.MetricType // by family, with underscores for colons
	typeOf map[string]model.MetricType // by family, as written
	lines  map[string]*Line
	series map[key]*series
	bytes  int // of the keys of lines and typeOf
	round  uint64
	page   Page
}

// Parse reads a page whole, or returns a *Refusal.
func (p *Parser) Parse(body []byte) (*Page, error) {
	if p.lines == nil || len(p.lines)+len(p.typeOf) > 4*len(p.page.samples)+1000 || p.bytes > maxLabelBytes {
		p.forget()
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	body = replace(body, "\r\n", "\n")
	body = replace(body, "-nan\n", "nan\n") // how C++ prints 0/0, and Go does not read
	p.round++
	p.page.reset()
	if err := p.read(textparse.NewPromParser(body, labels.NewSymbolTable(), false)); err != nil {
		p.forget()
		return nil, err
	}
	return &p.page, nil
}

// replace copies only a page that has something to replace.
func replace(body []byte, old, with string) []byte {
	if !bytes.Contains(body, []byte(old)) {
		return body
	}
	return bytes.ReplaceAll(body, []byte(old), []byte(with))
}

func (p *Parser) forget() {
	*p = Parser{
		types: map[string]model.MetricType{}, typeOf: map[string]model.MetricType{},
		lines: map[string]*Line{}, series: map[key]*series{}, page: Page{byName: map[string][]Sample{}},
	}
}

func (p *Parser) read(text textparse.Parser) error {
	var used usage
	for {
		entry, err := text.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return malformed(err)
		case entry == textparse.EntryType:
			err = p.declare(text, &used)
		case entry == textparse.EntrySeries:
			err = p.sample(text, &used)
		}
		if err != nil {
			return err
		}
	}
}

// usage is what a page has taken of its limits.
type usage struct{ families, samples, series, bytes int }

func (u *usage) check(at []byte) error {
	switch {
	case u.samples > maxSamples:
		return flood(maxSamples, "samples", string(at))
	case u.families > maxSamples:
		return flood(maxSamples, "families", string(at))
	case u.series > MaxSeries:
		return flood(MaxSeries, "series", string(at))
	case u.bytes > maxLabelBytes:
		return flood(maxLabelBytes, "bytes of names and labels", string(at))
	}
	return nil
}

func (p *Parser) declare(text textparse.Parser, used *usage) error {
	name, typ := text.Type()
	used.families++
	used.bytes += len(name)
	if err := used.check(name); err != nil {
		return err
	}
	if p.typeOf[string(name)] != typ {
		p.typeOf[string(name)], p.types[underscored(string(name))] = typ, typ
		p.bytes += len(name)
	}
	return nil
}

func (p *Parser) sample(text textparse.Parser, used *usage) error {
	spelling, _, value := text.Series()
	used.samples++
	used.bytes += len(spelling)
	if err := used.check(spelling); err != nil {
		return err
	}
	line := p.lines[string(spelling)]
	if line == nil {
		line = p.learn(text)
		p.lines[string(spelling)] = line
		p.bytes += len(spelling)
	}
	if line.series.round != p.round {
		line.series.round = p.round
		used.series++
	}
	if !math.IsNaN(value) && !math.IsInf(value, 0) {
		p.page.add(Sample{line, value})
	}
	return used.check(spelling)
}

func (p *Parser) learn(text textparse.Parser) *Line {
	var set labels.Labels
	text.Labels(&set)
	line := &Line{Name: set.Get(model.MetricNameLabel), Labels: set.Map(), Bound: math.NaN()}
	delete(line.Labels, model.MetricNameLabel)
	if bound, err := strconv.ParseFloat(line.Labels[model.BucketLabel], 64); err == nil {
		line.Bound = bound
	}
	var s series
	s.name, s.typ, line.part = p.classify(line)
	// The pid of whichever process wrote a value would start a new series at every restart.
	dropped := []string{model.MetricNameLabel, "pid"}
	if s.typ == signals.TypeHistogram {
		dropped = append(dropped, model.BucketLabel, model.QuantileLabel)
	}
	kept := labels.NewBuilder(set).Del(dropped...).Labels()
	s.tags, s.key = kept.Map(), sha256.Sum256(fmt.Append(nil, s.name, "\x00", s.typ, kept))
	if p.series[s.key] == nil {
		p.series[s.key] = &s
	}
	line.series = p.series[s.key]
	return line
}

var partBySuffix = map[string]part{"_bucket": bucket, "_sum": sum, "_count": count}

// classify names the series that a line belongs to. A sample of no declared type is a gauge.
func (p *Parser) classify(line *Line) (name string, typ signals.Type, _ part) {
	stem, suffix := line.Name, ""
	if i := strings.LastIndexByte(stem, '_'); i >= 0 {
		stem, suffix = stem[:i], stem[i:]
	}
	own, ofStem := p.types[underscored(line.Name)], p.types[underscored(stem)]
	switch part := partBySuffix[suffix]; {
	case own == model.MetricTypeCounter, own == "" && ofStem == model.MetricTypeCounter && suffix == "_total":
		return strings.TrimSuffix(line.Name, "_total"), signals.TypeCounter, wholeValue
	case own == model.MetricTypeSummary:
		return line.Name, signals.TypeHistogram, quantile
	case own == "" && part != wholeValue && (ofStem == model.MetricTypeHistogram || ofStem == model.MetricTypeSummary):
		return stem, signals.TypeHistogram, part
	default:
		return line.Name, signals.TypeGauge, wholeValue
	}
}

// underscored makes a family match its samples where an exporter replaces colons only in the latter.
func underscored(name string) string { return strings.ReplaceAll(name, ":", "_") }
