package affinity

import (
	"bytes"
	"cmp"
	"iter"
	"math/bits"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/warpsight/warpsight/router/internal/meter"
)

const (
	blockBytes = 16
	// Marks for each doubling of the distance from the end. A prompt that grows needs many, or a
	// short first turn would fall between two.
	sparse, dense = 3, 8
	// maxMessages is below the count at which meter merges spans.
	maxMessages = 1000
)

// A Key is the hashes of one request.
type Key struct {
	session uint64 // 0 without one
	marks   []mark // by offset; the last covers all the text
	turns   int    // messages, other than the system prompt
	grows   bool   // it is a plain prompt, whose end moves from turn to turn
	cut     bool   // there was more than is read
}

// A mark is the hash of a request's text up to an offset.
type mark struct {
	hash   uint64
	offset int32
	place  place
}

type place uint8

const (
	systemEnd place = iota
	messageEnd
	inText
)

var transcripts = sync.Pool{New: func() any { return new(transcript) }}

// NewKey hashes a body that r has scanned. It returns nil if there is neither a session nor a message.
func NewKey(r *meter.Request, body []byte, tenant, session string) *Key {
	if session == "" && len(r.Messages) == 0 {
		return nil
	}
	t := transcripts.Get().(*transcript)
	defer transcripts.Put(t)
	t.text, t.ends, t.cut = t.text[:0], t.ends[:0], false
	if r.Tools != (meter.Span{}) {
		t.add(r.Tools.Of(body))
	}
	for _, span := range r.System[:min(len(r.System), maxMessages)] {
		t.add(span.Of(body))
	}
	system := len(t.text)
	for _, span := range r.Messages[:min(len(r.Messages), maxMessages)] {
		t.add(span.Of(body))
		t.ends = append(t.ends, len(t.text))
	}
	t.source = bytes.Buffer{} // the pool must not keep the body
	t.decoder.Reset(&t.source)

	k := &Key{turns: len(t.ends), cut: len(r.Messages) > maxMessages || t.cut}
	k.grows = len(r.Messages) == 1 && body[r.Messages[0].Start] == '"'
	if session != "" {
		k.session = xxhash.Sum64String(tenant + "\x00" + session)
	}
	k.mark(t.text, system, t.ends)
	clear(t.text)
	return k
}

// mark hashes the text up to the ends of messages. A lone message may be a prompt that grows, or a
// document with a question, so it has marks within as well.
func (k *Key) mark(text []byte, system int, ends []int) {
	marks := make([]mark, 0, 128)
	if system > 0 {
		marks = append(marks, mark{offset: int32(system), place: systemEnd})
	}
	for n := range rungs(len(ends), sparse) {
		marks = append(marks, mark{offset: int32(ends[n-1]), place: messageEnd})
	}
	if len(ends) == 1 {
		density := sparse
		if k.grows {
			density = dense
		}
		for n := range rungs((len(text)-1)/blockBytes, density) {
			if n*blockBytes != system {
				marks = append(marks, mark{offset: int32(n * blockBytes), place: inText})
			}
		}
		slices.SortFunc(marks, func(a, b mark) int { return cmp.Compare(a.offset, b.offset) })
	}
	var digest xxhash.Digest
	digest.Reset()
	from := int32(0)
	for i := range marks {
		_, _ = digest.Write(text[from:marks[i].offset]) // cannot fail
		marks[i].hash, from = digest.Sum64(), marks[i].offset
	}
	k.marks = slices.Clone(marks)
}

// rungs yields some of 1 to n: the powers of two, the last few, and ever fewer back from there.
// Those of a larger n are among them as far as they go, so a request finds the marks of the one before.
func rungs(n, density int) iter.Seq[int] {
	spacing := func(i int) int { return 1 << (bits.Len(uint(max(1, min(i, (n-i)/density)))) - 1) }
	return func(yield func(int) bool) {
		for i := 1; i <= n; {
			gap := spacing(i)
			if i&(gap-1) == 0 && !yield(i) {
				return
			}
			i = (i | (max(1, gap/2) - 1)) + 1
		}
	}
}

// length is that of the text.
func (k *Key) length() int32 {
	if len(k.marks) == 0 {
		return 0
	}
	return k.marks[len(k.marks)-1].offset
}

// identity is the hash that orders replicas for a request whose first shared marks tell it from no
// other. It comes from a mark that later turns have too, if there is one.
func (k *Key) identity(shared int) uint64 {
	if k.session != 0 {
		return k.session
	}
	for _, m := range k.marks[shared:] {
		lasts := m.place == systemEnd || k.grows && bits.OnesCount32(uint32(m.offset)) == 1
		if m.place == messageEnd || lasts && m.offset >= minGain {
			return m.hash
		}
	}
	return k.marks[len(k.marks)-1].hash
}
