package recent

import (
	"hash/maphash"
	"iter"
	"math"
	"slices"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/prometheus/model/value"
)

// A Sample is the present value of one series.
type Sample struct {
	Name string
	// Labels are sorted by name. Their strings are retained, not copied.
	Labels []*dto.LabelPair
	Value  float64
}

// A DB holds series for a fixed time. It is safe for concurrent use.
type DB struct {
	keep      int64 // all times are Unix milliseconds
	maxSeries int
	seed      maphash.Seed

	mu sync.RWMutex
	// byHash knows a series by a seeded 64-bit hash, which spares a copy of every symbol.
	byHash map[uint64]*series
	all    []*series // oldest first, so that equal queries give equal answers
	rounds []int64
	lostAt int64
}

// New returns an empty DB.
func New(keep time.Duration, maxSeries int) *DB {
	return &DB{keep: keep.Milliseconds(), maxSeries: maxSeries, seed: maphash.MakeSeed(), byHash: map[uint64]*series{}}
}

// Append adds one round of samples, and ends the series that are not in it. It returns how many
// samples had no room.
func (db *DB) Append(at time.Time, samples iter.Seq[Sample]) (lost uint64) {
	db.mu.Lock()
	defer db.mu.Unlock()
	now := at.UnixMilli()
	db.beginRound(now)
	for sample := range samples {
		if s := db.find(sample); s == nil {
			lost++
			db.lostAt = now
		} else {
			s.append(now, sample.Value)
			s.seen, s.ended = now, false
		}
	}
	db.all = slices.DeleteFunc(db.all, func(s *series) bool {
		if s.seen < db.rounds[0] {
			delete(db.byHash, s.hash)
			return true
		}
		if s.seen < now && !s.ended {
			s.append(now, math.Float64frombits(value.StaleNaN))
			s.ended = true
		}
		s.dropBefore(db.rounds[0])
		return false
	})
	return lost
}

// beginRound keeps one round beyond db.keep, so that a window of that length is covered.
func (db *DB) beginRound(now int64) {
	if n := len(db.rounds); n > 0 && now <= db.rounds[n-1] { // the clock was set back
		clear(db.byHash)
		db.all, db.rounds, db.lostAt = nil, nil, 0
	}
	db.rounds = append(db.rounds, now)
	for len(db.rounds) > 1 && db.rounds[1] <= now-db.keep {
		db.rounds = db.rounds[1:]
	}
}

// find returns a sample's series, which may be new, or nil if there is no room for it.
func (db *DB) find(sample Sample) *series {
	const oddMultiplier = 0x9e3779b97f4a7c15
	hash := maphash.String(db.seed, sample.Name)
	for _, l := range sample.Labels {
		hash = hash*oddMultiplier ^ maphash.String(db.seed, l.GetName())
		hash = hash*oddMultiplier ^ maphash.String(db.seed, l.GetValue())
	}
	s := db.byHash[hash]
	if s == nil && len(db.all) < db.maxSeries {
		s = newSeries(hash, sample)
		db.byHash[hash], db.all = s, append(db.all, s)
	}
	return s
}

// Oldest returns the time of the first round that is still held, or the zero time.
func (db *DB) Oldest() time.Time {
	db.mu.RLock()
	defer db.mu.RUnlock()
	if len(db.rounds) == 0 {
		return time.Time{}
	}
	return time.UnixMilli(db.rounds[0])
}
