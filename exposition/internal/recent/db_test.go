package recent

import (
	"slices"
	"testing"
	"time"

	"github.com/prometheus/prometheus/tsdb/chunkenc"
)

func put(db *DB, second int64, names ...string) (lost uint64) {
	var samples []Sample
	for _, name := range names {
		samples = append(samples, Sample{Name: name, Value: float64(second)})
	}
	return db.Append(time.Unix(second, 0), slices.Values(samples))
}

func values(it chunkenc.Iterator) (all []float64) {
	for it.Next() != chunkenc.ValNone {
		_, v := it.At()
		all = append(all, v)
	}
	return all
}

func TestOldSamplesAreFreed(t *testing.T) {
	db := New(time.Minute, 1)
	for second := range int64(1000) {
		put(db, second, "a")
	}
	s := db.all[0]
	view := s.since(db.Oldest().UnixMilli())
	put(db, 1000, "a") // which the view must not show
	if got := values(view.Iterator(nil)); len(got) != 61 || got[0] != 939 || got[60] != 999 || len(s.full) > 3 {
		t.Errorf("%d chunks hold %v", len(s.full), got)
	}
}

func TestEndedSeriesMakeRoom(t *testing.T) {
	db := New(time.Minute, 1)
	put(db, 0, "old")
	var lost uint64
	for second := int64(10); second <= 100; second += 10 {
		lost += put(db, second, "new")
	}
	if lost != 7 || len(db.byHash) != 1 || db.all[0].label("__name__") != "new" {
		t.Errorf("lost %d, and holds %v", lost, db.all)
	}
}

func TestClockSetBack(t *testing.T) {
	db := New(time.Minute, 1)
	for _, second := range []int64{100, 104, 50, 54} {
		put(db, second, "a")
	}
	if got := values(db.all[0].since(0).Iterator(nil)); !slices.Equal(got, []float64{50, 54}) {
		t.Errorf("got %v", got)
	}
}

func TestAQueryDoesNotHoldUpSampling(t *testing.T) {
	db := New(time.Minute, 1)
	put(db, 0, "a")
	free := false
	_, err := (&querier{db: db}).each(t.Context(), nil, func(*series) {
		if free = db.mu.TryLock(); free {
			db.mu.Unlock()
		}
	})
	if err != nil || !free {
		t.Errorf("the lock was held while series were matched, or none was (%v)", err)
	}
}
