package exposition

import (
	"hash/maphash"
	"reflect"
	"sync"

	"github.com/warpsight/warpsight/signals"
)

// A memo carries frames' labels from one scrape to the next: making them is
// most of a scrape's work, and they hardly ever change.
type memo struct {
	sync.Mutex // held for a whole scrape
	seed       maphash.Seed
	frames     map[frameKey]*labelledFrame
}

// A frameKey knows a frame's labels by their map, which the store shares and
// never changes.
type frameKey struct {
	profile uint64 // the identity of its name and labels
	source  uintptr
}

type labelledFrame struct {
	source   signals.Tags // held, so that no other map gets its address
	labels   labels
	clashes  int
	identity uint64
	used     bool
}

func newMemo() *memo { return &memo{seed: maphash.MakeSeed(), frames: map[frameKey]*labelledFrame{}} }

// frame returns the labels of a frame in a profile with these shared labels.
func (m *memo) frame(base string, shared labels, profile uint64, source signals.Tags) *labelledFrame {
	key := frameKey{profile, reflect.ValueOf(source).Pointer()}
	f := m.frames[key]
	if f == nil {
		l, clashes := append(make(labels, 0, len(shared)+len(source)), shared...).withTags(source)
		f = &labelledFrame{source: source, labels: l.finish(), clashes: clashes}
		f.identity = identity(m.seed, base, f.labels)
		m.frames[key] = f
	}
	f.used = true
	return f
}

// sweep forgets the frames that were not asked for since the last sweep.
func (m *memo) sweep() {
	for key, f := range m.frames {
		if !f.used {
			delete(m.frames, key)
		}
		f.used = false
	}
}
