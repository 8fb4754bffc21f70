package affinity

import (
	"math"
	"slices"
	"time"
)

const (
	none = -1

	// minGain is the least shared text, in bytes, that is worth following.
	minGain = 64
	// A replica takes this multiple of its share of the placements, and the first few in any case.
	overShare = 1.25
	firstFew  = 3

	// The wait for a full replica grows with what would have to be computed again.
	patiencePerByte = time.Millisecond
	maxPatience     = 2 * time.Second
)

// A tolerance says how many requests in flight are not much more than the other replicas have.
type tolerance struct{ factor, slack float64 }

var (
	whenResuming = tolerance{factor: 2, slack: 4}
	whenPlacing  = tolerance{factor: 1.5, slack: 3}
)

// An Option is a replica that may take the request, now or when it has a slot.
type Option struct {
	Site             *Site
	Active, Capacity int
}

func (o Option) full() bool { return o.Active >= o.Capacity }

// A Decision says where a request goes.
type Decision struct {
	Index int // of an option that is not full
	// If Patience is not zero, the request would rather wait that long for the option Await.
	Patience time.Duration
	Await    int

	match
}

// A match is what a table recalls of a request.
type match struct {
	preferred int   // the option that has the prefix, or none
	resumes   bool  // the prefix is this conversation's own
	bytes     int32 // its length, if so
	shared    int   // how many marks are common to all replicas
	fork      int   // the mark at which the request parts from another, or none
}

// Choose decides among options of which at least one is not full. It changes nothing.
func (t *Table) Choose(k *Key, options []Option) Decision {
	d, field := Decision{match: t.recall(k, options)}, t.survey(options)
	switch d.Index = d.preferred; {
	case d.preferred == none, !d.resumes && !field.accepts(options[d.preferred]):
		d.Index = field.first(k.identity(d.shared))
	case !d.resumes:
	case field.busy(options[d.preferred], whenResuming), options[d.preferred].full() && field.crowded(options[d.preferred], 0):
		d.Index = field.lightest()
	case options[d.preferred].full():
		d.Index, d.Await, d.Patience = field.lightest(), d.preferred, min(time.Duration(d.bytes)*patiencePerByte, maxPatience)
	}
	return d
}

func (t *Table) recall(k *Key, options []Option) match {
	holder := func(e entry) int {
		return slices.IndexFunc(options, func(o Option) bool { return o.Site.cache == e.cache })
	}
	if e, ok := t.get(k.session); ok && holder(e) != none {
		// The engine may hold more of a session than the request shows.
		return match{preferred: holder(e), resumes: true, bytes: maxText, fork: none}
	}
	for i, m := range slices.Backward(k.marks) {
		e, ok := t.get(m.hash)
		if !ok {
			continue
		}
		found := match{preferred: holder(e), resumes: true, bytes: m.offset, shared: t.popular(k.marks[:i+1], len(options)), fork: none}
		if k.extends(i, e) {
			return found
		}
		// The first to part at a message is taken for its author, who edited a turn or asks again.
		found.fork, found.resumes = i, m.place == messageEnd && k.turns > 1 && !e.forked
		gain := m.offset
		if found.shared > 0 {
			gain -= k.marks[found.shared-1].offset
		}
		if !found.resumes && gain < minGain {
			found.preferred = none
		}
		return found
	}
	return match{preferred: none, fork: none}
}

// extends reports whether the request of e, which had mark i and none after it, may be all of it a
// prefix of this one.
func (k *Key) extends(i int, e entry) bool {
	switch {
	case i == len(k.marks)-1:
		return k.cut
	case k.turns == 1:
		return e.length < k.length() && e.length <= k.marks[i+1].offset
	default:
		return e.length == k.marks[i].offset
	}
}

// popular returns how many of the marks have more placements than one replica should take.
func (t *Table) popular(marks []mark, replicas int) int {
	limit := max(firstFew, overShare*t.placed.at(t.epoch)/float64(replicas))
	for i, m := range slices.Backward(marks) {
		if e, _ := t.get(m.hash); e.placed.at(t.epoch) >= limit {
			return i + 1
		}
	}
	return 0
}

// A field is the options, with their sums.
type field struct {
	options                  []Option
	epoch                    uint32
	active, capacity, placed float64
}

func (t *Table) survey(options []Option) field {
	f := field{options: options, epoch: t.epoch}
	for _, o := range options {
		f.active += float64(o.Active)
		f.capacity += float64(o.Capacity)
		f.placed += o.Site.placed.at(t.epoch)
	}
	return f
}

func (f *field) busy(o Option, t tolerance) bool {
	active, capacity := float64(o.Active), float64(o.Capacity)
	return len(f.options) > 1 && active >= t.factor*capacity*(f.active-active)/(f.capacity-capacity)+t.slack
}

// crowded reports whether an option would be over its share with so many more placements. It gets
// there by taking them while the others are full.
func (f *field) crowded(o Option, more float64) bool {
	share := (f.placed + more) * float64(o.Capacity) / f.capacity
	return o.Site.placed.at(f.epoch)+more > max(firstFew, overShare*share)
}

// accepts reports whether an option can take a placement.
func (f *field) accepts(o Option) bool {
	return !o.full() && !f.busy(o, whenPlacing) && !f.crowded(o, 1)
}

// first returns the first option that accepts, in rendezvous order weighted by capacity.
func (f *field) first(identity uint64) int {
	best, lowest := none, math.Inf(1)
	for i, o := range f.options {
		if rank := -math.Log(uniform(identity^o.Site.name)) / float64(o.Capacity); rank < lowest && f.accepts(o) {
			best, lowest = i, rank
		}
	}
	if best == none {
		return f.lightest()
	}
	return best
}

// lightest returns the option with a slot that has the least in flight and placed, for its capacity.
func (f *field) lightest() int {
	best, lowest := none, math.Inf(1)
	for i, o := range f.options {
		load := (float64(o.Active)/(f.active+1) + o.Site.placed.at(f.epoch)/(f.placed+1)) / float64(o.Capacity)
		if load < lowest && !o.full() {
			best, lowest = i, load
		}
	}
	return best
}

// uniform maps x to (0, 1] through SplitMix64's finaliser.
func uniform(x uint64) float64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return float64((x^x>>31)>>11+1) / (1 << 53)
}
