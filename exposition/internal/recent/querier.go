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
func (db *DB) Querier(from, to int64) (storage.Querier, error) { return querier{db, from, to}, nil }

type querier struct {
	db       *DB
	from, to int64
}

// each visits the series that match, under the lock. It warns if some may be missing.
func (q querier) each(ctx context.Context, matchers []*labels.Matcher, visit func(*series)) (warnings annotations.Annotations, _ error) {
	db := q.db
	db.mu.RLock()
	defer db.mu.RUnlock()
	if len(db.rounds) == 0 || q.to < db.rounds[0] {
		return nil, nil
	}
	for _, s := range db.all {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if s.seen >= q.from && s.matches(matchers) {
			visit(s)
		}
	}
	if db.lostAt >= max(q.from, db.rounds[0]) {
		warnings.Add(fmt.Errorf("the history is full at %d series, and newer ones are left out; /metrics has them all", db.maxSeries))
	}
	return warnings, nil
}

func (q querier) Select(ctx context.Context, sorted bool, _ *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	set := new(seriesSet)
	set.warnings, set.err = q.each(ctx, matchers, func(s *series) { set.rest = append(set.rest, s.since(q.db.rounds[0])) })
	if sorted {
		slices.SortFunc(set.rest, func(a, b storage.Series) int { return labels.Compare(a.Labels(), b.Labels()) })
	}
	return set
}

func (q querier) LabelValues(ctx context.Context, name string, _ *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	values := map[string]bool{}
	warnings, err := q.each(ctx, matchers, func(s *series) { values[s.label(name)] = true })
	delete(values, "")
	return slices.Sorted(maps.Keys(values)), warnings, err
}

func (q querier) LabelNames(ctx context.Context, _ *storage.LabelHints, matchers ...*labels.Matcher) ([]string, annotations.Annotations, error) {
	names := map[string]bool{}
	warnings, err := q.each(ctx, matchers, func(s *series) {
		for _, l := range s.labels {
			names[l.Name] = true
		}
	})
	return slices.Sorted(maps.Keys(names)), warnings, err
}

func (querier) Close() error { return nil }

type seriesSet struct {
	at       storage.Series
	rest     []storage.Series
	warnings annotations.Annotations
	err      error
}

func (s *seriesSet) Next() bool {
	if len(s.rest) == 0 || s.err != nil {
		return false
	}
	s.at, s.rest = s.rest[0], s.rest[1:]
	return true
}

func (s *seriesSet) At() storage.Series                { return s.at }
func (s *seriesSet) Err() error                        { return s.err }
func (s *seriesSet) Warnings() annotations.Annotations { return s.warnings }
