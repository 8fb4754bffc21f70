package recent

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"
)

// Querier implements [storage.Queryable].
func (db *DB) Querier(from, to int64) (storage.Querier, error) {
	return &querier{db: db, from: from, to: to}, nil
}

// maxCopies is how many times over one query may select a full DB. The engine copies out what all
// of a query's selectors match before it counts a sample, and 4 KiB hold hundreds of them.
const maxCopies = 2

// A querier serves one query, on one goroutine.
type querier struct {
	db       *DB
	from, to int64
	selected int
}

// inRange returns the series that the query's time may hold. It warns if some may be missing.
func (q *querier) inRange() (found []*series, warnings annotations.Annotations) {
	db := q.db
	db.mu.RLock()
	defer db.mu.RUnlock()
	if len(db.rounds) == 0 || q.to < db.rounds[0] {
		return nil, nil
	}
	if db.lostAt >= max(q.from, db.rounds[0]) {
		warnings.Add(fmt.Errorf("the history is full at %d series, and newer ones are left out; /metrics has them all", db.maxSeries))
	}
	return slices.DeleteFunc(slices.Clone(db.all), func(s *series) bool { return s.seen < q.from }), warnings
}

// each visits the series that match. It holds no lock, since labels never change and a slow regular
// expression would hold up the sampling, and the findings with it.
func (q *querier) each(ctx context.Context, matchers []*labels.Matcher, visit func(*series)) (annotations.Annotations, error) {
	all, warnings := q.inRange()
	for _, s := range all {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if s.matches(matchers) {
			visit(s)
		}
	}
	return warnings, nil
}

func (q *querier) Select(ctx context.Context, sorted bool, _ *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	var found []*series
	warnings, err := q.each(ctx, matchers, func(s *series) { found = append(found, s) })
	if err != nil {
		return storage.ErrSeriesSet(err)
	}
	if q.selected += len(found); q.selected > maxCopies*q.db.maxSeries {
		return storage.ErrSeriesSet(fmt.Errorf("the query's selectors match over %d series in all", maxCopies*q.db.maxSeries))
	}
	set := &seriesSet{rest: q.db.views(found), warnings: warnings}
	if sorted {
		slices.SortFunc(set.rest, func(a, b storage.Series) int { return labels.Compare(a.Labels(), b.Labels()) })
	}
	return set
}

func (db *DB) views(of []*series) (views []storage.Series) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	for _, s := range of {
		views = append(views, s.since(db.rounds[0]))
	}
	return views
}

func (q *querier) LabelValues(ctx context.Context, name string, _ *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	values := map[string]bool{}
	warnings, err := q.each(ctx, matchers, func(s *series) { values[s.label(name)] = true })
	delete(values, "")
	return slices.Sorted(maps.Keys(values)), warnings, err
}

func (q *querier) LabelNames(ctx context.Context, _ *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	names := map[string]bool{}
	warnings, err := q.each(ctx, matchers, func(s *series) {
		for _, l := range s.labels {
			names[l.Name] = true
		}
	})
	return slices.Sorted(maps.Keys(names)), warnings, err
}

func (*querier) Close() error { return nil }

type seriesSet struct {
	at       storage.Series
	rest     []storage.Series
	warnings annotations.Annotations
}

func (s *seriesSet) Next() bool {
	if len(s.rest) == 0 {
		return false
	}
	s.at, s.rest = s.rest[0], s.rest[1:]
	return true
}

func (s *seriesSet) At() storage.Series                { return s.at }
func (s *seriesSet) Err() error                        { return nil }
func (s *seriesSet) Warnings() annotations.Annotations { return s.warnings }
