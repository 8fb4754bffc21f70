package affinity

import (
	"strconv"

	"github.com/cespare/xxhash/v2"
)

const (
	// A table has two generations, each with this many hashes for each replica, up to a limit.
	hashesPerReplica = 1 << 14
	maxHashes        = 1 << 18
	// halfLife is in placements for each replica. Counting those, not time, works at any rate.
	halfLife = 128
)

// A Table remembers where one model's requests went. The zero value is ready. It is not safe for
// concurrent use.
type Table struct {
	young, old map[uint64]entry
	placed     count
	epoch      uint32 // half-lives gone by
	sinceEpoch int
	tally      Tally
}

// A Tally counts a table's decisions.
type Tally struct {
	Hits, Misses, Overflows uint64
	Forgotten               uint64 // hashes dropped for want of room
}

// An entry is about the last request that had a hash.
type entry struct {
	cache  uint64 // where it went
	length int32  // of its text
	forked bool   // two requests have parted here
	placed count  // of all that had the hash
}

// A count is halved in each epoch.
type count struct {
	n     float32
	epoch uint32
}

func (c count) at(epoch uint32) float64 {
	return float64(c.n) / float64(uint64(1)<<min(epoch-c.epoch, 63))
}

func (c *count) add(n float64, epoch uint32) { *c = count{float32(max(0, c.at(epoch)+n)), epoch} }

// A Site is what a table knows of one replica. It is kept with the replica, and ends with it.
type Site struct {
	instance    string
	outages     uint64
	name, cache uint64
	placed      count
}

// Identify must come before each use. A new instance or a further outage means an empty cache.
func (s *Site) Identify(name, instance string, outages uint64) {
	if s.cache == 0 || s.instance != instance || s.outages != outages {
		*s = Site{
			instance: instance, outages: outages, name: xxhash.Sum64String(name),
			cache: xxhash.Sum64String(name + "\x00" + instance + "\x00" + strconv.FormatUint(outages, 10)),
		}
	}
}

// Tally returns the counts so far.
func (t *Table) Tally() Tally { return t.tally }

// Commit notes that the request goes where [Table.Choose] has just said.
func (t *Table) Commit(k *Key, options []Option, d Decision) {
	site := options[d.Index].Site
	switch d.preferred {
	case d.Index:
		t.tally.Hits++
	case none:
		t.tally.Misses++
	default:
		t.tally.Overflows++
		if d.resumes {
			options[d.preferred].Site.placed.add(-1, t.epoch)
		}
	}
	if len(t.young) >= min(len(options)*hashesPerReplica, maxHashes) || t.young == nil {
		t.tally.Forgotten += uint64(len(t.old))
		t.young, t.old = map[uint64]entry{}, t.young
	}
	placement := !d.resumes || d.preferred != d.Index
	for i, m := range k.marks {
		e := t.take(m.hash)
		e.cache, e.length, e.forked = site.cache, k.length(), e.forked || i == d.fork
		if placement {
			e.placed.add(1, t.epoch)
		}
		t.young[m.hash] = e
	}
	if k.session != 0 {
		delete(t.old, k.session)
		t.young[k.session] = entry{cache: site.cache}
	}
	if placement {
		site.placed.add(1, t.epoch)
		t.placed.add(1, t.epoch)
		if t.sinceEpoch++; t.sinceEpoch >= halfLife*len(options) {
			t.epoch, t.sinceEpoch = t.epoch+1, 0
		}
	}
}

func (t *Table) get(hash uint64) (entry, bool) {
	e, ok := t.young[hash]
	if !ok {
		e, ok = t.old[hash]
	}
	return e, ok
}

// take returns an entry that is about to be written to the young generation.
func (t *Table) take(hash uint64) entry {
	e, ok := t.young[hash]
	if !ok {
		if e, ok = t.old[hash]; ok {
			delete(t.old, hash)
		}
	}
	return e
}
