package affinity

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestConversationsStayAndSpread(t *testing.T) {
	eachWorkload(t, 5, func(t *testing.T, random *rand.Rand, begin func() *conversation) {
		r, held := newRouter(8, 8, 8), make([]int, 3)
		all := make([]*conversation, 12)
		for i := range all {
			all[i] = begin()
			held[all[i].turn(t, random, r)]++
		}
		for range 4 {
			for _, i := range random.Perm(len(all)) {
				if all[i].turn(t, random, r); all[i].moved() {
					t.Fatalf("a conversation went to %v", all[i].replicas)
				}
			}
		}
		if slices.Max(held) > 6 {
			t.Fatalf("the replicas hold %v", held)
		}
	})
}

func TestCallersOneAtATimeSpreadByCapacity(t *testing.T) {
	eachWorkload(t, 1, func(t *testing.T, random *rand.Rand, begin func() *conversation) {
		r, served := newRouter(8, 8, 16), make([]float64, 3)
		for range 200 {
			i := begin().turn(t, random, r)
			served[i] += 32.0 / 200 / float64(r.options[i].Capacity)
		}
		if slices.Max(served) > 1.3 {
			t.Fatalf("the replicas took %.2f of their shares", served)
		}
	})
}

func TestBurstsSpread(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	same := conversation{form: chat, system: prose(random, 1000), texts: []string{"Hello"}}
	for session, most := range map[string]int{"": 38, "one-for-all": 48} {
		r := newRouter(256, 256, 256)
		for range 90 {
			r.options[r.send(keyOf(t, same.body(), session))].Active++
		}
		if slices.ContainsFunc(r.options, func(o Option) bool { return o.Active > most }) {
			t.Errorf("with the session %q, in flight: %v", session, r.options)
		}
	}
}

func TestTwoRoutersMostlyAgree(t *testing.T) {
	eachWorkload(t, 1, func(t *testing.T, random *rand.Rand, begin func() *conversation) {
		if c := begin(); c.session == "" && c.system != "" && c.form("", nil)["prompt"] != nil {
			return // nothing shows where a plain prompt's preamble and first turn end
		}
		routers, moved := []*router{newRouter(8, 8, 8), newRouter(8, 8, 8)}, 0
		for range 200 {
			c := begin()
			for range 3 {
				c.turn(t, random, routers[random.IntN(2)])
			}
			if c.moved() {
				moved++
			}
		}
		if moved > 20 { // by chance alone, 100 would
			t.Errorf("%d of 200 conversations moved", moved)
		}
	})
}

func TestEachOfManySystemPromptsKeepsToItsReplica(t *testing.T) {
	for name, form := range forms {
		random, r := rand.New(rand.NewPCG(1, 1)), newRouter(8, 8, 8)
		systems, last, moves := make([]string, 30), map[string]int{}, 0
		for i := range systems {
			systems[i] = prose(random, 1000)
		}
		for range 600 {
			c := conversation{form: form, system: systems[random.IntN(len(systems))]}
			now := c.turn(t, random, r)
			if before, ok := last[c.system]; ok && before != now {
				moves++
			}
			last[c.system] = now
		}
		if moves > 30 {
			t.Errorf("%s: %d moves in 600 requests", name, moves)
		}
	}
}

func TestPromptsThatGrowByAnyStepStay(t *testing.T) {
	for _, step := range []int{1, 20, 300, 2000} {
		random, r, prompt := rand.New(rand.NewPCG(1, 1)), newRouter(8, 8, 8), strings.Repeat("start ", 20)
		for range 40 {
			prompt += prose(random, 2*step)[:step]
			r.send(keyOf(t, fmt.Sprintf(`{"model":"m","prompt":%q}`, prompt), ""))
		}
		if got := r.Tally(); got != (Tally{Hits: 39, Misses: 1}) {
			t.Errorf("by %d bytes: %+v", step, got)
		}
	}
}

func TestEditedAndEndlessConversationsStay(t *testing.T) {
	for name, c := range map[string]*conversation{
		"edited": {form: func(system string, texts []string) map[string]any { // retrieved text goes with the last question alone
			return chat(system, append(slices.Clone(texts[:len(texts)-1]), "Given this: "+texts[len(texts)-1]))
		}, texts: []string{"a", "b", "c"}},
		"many messages": {form: chat, texts: slices.Repeat([]string{"again"}, maxMessages-5)},
		"long prompt":   {form: forms["completion"], texts: []string{"\n\n\n" + strings.Repeat("x", maxText)}},
		"much text":     {form: chat, texts: []string{strings.Repeat("x", maxText)}},
	} {
		random, r := rand.New(rand.NewPCG(1, 1)), newRouter(8, 8, 8)
		for range 6 {
			c.turn(t, random, r)
		}
		if c.moved() {
			t.Errorf("%s: went to %v", name, c.replicas)
		}
	}
}

func TestOnlyAConversationWaitsAndByItsLength(t *testing.T) {
	for size, want := range map[int]time.Duration{498: 500 * time.Millisecond, 50_000: maxPatience} {
		r, c := newRouter(1, 1), conversation{form: chat, texts: []string{strings.Repeat("x", size)}}
		home := r.send(keyOf(t, c.body(), ""))
		r.options[home].Active++
		other := conversation{form: chat, texts: []string{c.texts[0][:size/2] + strings.Repeat("y", size/2)}}
		if d := r.Choose(keyOf(t, other.body(), ""), r.options); d.Patience != 0 || d.Index == home {
			t.Errorf("another with the same start: %+v", d)
		}
		c.texts = append(c.texts, "yes", "more")
		if d := r.Choose(keyOf(t, c.body(), ""), r.options); d.Patience != want || d.Await != home || d.Index == home {
			t.Errorf("after %d bytes: %+v", size, d)
		}
	}
}

func TestACrowdedReplicaShedsItsExcessWhenFull(t *testing.T) {
	r, held := newRouter(2, 2, 2), make([]int, 3)
	for i, free := range []int{0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 2} {
		for j := range r.options {
			r.options[j].Active = 2
		}
		r.options[free].Active = 0
		r.send(&Key{session: uint64(i + 1)})
	}
	r.options[0].Active, r.options[1].Active = 2, 0
	for i := range uint64(12) {
		k := &Key{session: i + 1}
		if d := r.Choose(k, r.options); d.Patience > 0 {
			held[d.Await]++
		} else {
			held[r.send(k)]++
		}
	}
	if held[0] != 5 {
		t.Errorf("the replicas hold %v", held)
	}
}

func TestMemoryIsBoundedAndKeepsWhatIsInUse(t *testing.T) {
	random, r := rand.New(rand.NewPCG(1, 1)), newRouter(8, 8)
	kept, stored := &Key{session: 1}, 1
	r.send(kept)
	for range 10 {
		for range 500 {
			k := &Key{session: random.Uint64()}
			for i := range int32(20) {
				k.marks = append(k.marks, mark{hash: random.Uint64(), offset: i})
			}
			r.send(k)
			stored += 21
		}
		r.send(kept)
	}
	size, tally := len(r.young)+len(r.old), r.Tally()
	if size > 2*(2*hashesPerReplica+21) || tally.Forgotten != uint64(stored-size) || tally.Hits != 10 {
		t.Errorf("%d of %d hashes are left, and the tally is %+v", size, stored, tally)
	}
}
