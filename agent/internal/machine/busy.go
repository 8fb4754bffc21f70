package machine

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	cuptiStaleAfter = 5 * time.Second
	// CUPTI's totals are stored once a second, in lumps, so a ratio needs several.
	busyWindow  = 10 * time.Second
	minBusySpan = 3 * time.Second
)

// busyTime follows the time for which each process has kept each GPU busy.
type busyTime struct {
	points  map[user][]point
	blindAt time.Time
}

type user struct{ pid, device string }

// A point is a total and the time at which it was stored, both in nanoseconds.
type point struct {
	at    int64
	total uint64
}

// read returns the busy share of the busiest GPU. One blind process makes it unknown, and its
// work invisible.
func (b *busyTime) read(all metrics, now time.Time) (ratio *float64, sees, moved bool) {
	next := map[user][]point{}
	blind := false
	for _, m := range all {
		switch m.Name {
		case collecting:
			blind = blind || number(m).Float64() == 0
		case deviceBusy:
			u := user{m.Tags["process.pid"], cmp.Or(m.Tags[deviceUUID], m.Tags["device.index"])}
			points, latest := b.points[u], point{m.UpdatedNS, number(m).Uint64()}
			moved = moved || len(points) == 0 || latest.total != points[len(points)-1].total
			next[u] = extend(points, latest)
		}
	}
	b.points = next
	if blind {
		b.blindAt = now
	}
	// CUPTI holds back the records of a GPU that never rests, and for some seconds between two blind
	// spells that looks like no work at all. So a ratio waits for a whole window of sight.
	if now.Sub(b.blindAt) <= busyWindow || len(next) == 0 {
		return nil, !blind && len(next) > 0, moved
	}
	return b.ratio(), true, moved
}

func extend(points []point, now point) []point {
	points = slices.DeleteFunc(points, func(p point) bool {
		return p.at >= now.at || time.Duration(now.at-p.at) > busyWindow || p.total > now.total
	})
	return append(points, now)
}

func (b *busyTime) ratio() *float64 {
	shares := map[string]float64{}
	for u, points := range b.points {
		first, last := points[0], points[len(points)-1]
		if span := time.Duration(last.at - first.at); span >= minBusySpan {
			shares[u.device] += float64(last.total-first.total) / float64(span)
		}
	}
	if len(shares) == 0 {
		return nil
	}
	return new(min(slices.Max(slices.Collect(maps.Values(shares))), 1))
}
