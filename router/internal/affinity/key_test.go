package affinity

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/warpsight/warpsight/router/internal/meter"
)

func TestSpellingDoesNotChangeAKey(t *testing.T) {
	want := keyOf(t, `{"model":"m","tools":[{"type":"function","function":{"name":"f","description":"Finds."}}],"messages":[
		{"role":"system","content":"Be brief."},{"role":"user","content":"café <\n"},{"role":"assistant","content":"Oui."}]}`, "")
	for _, body := range []string{
		"\ufeff" + `{ "messages": [ {"content": "Be brief.", "role": "developer"}, {"content": "caf\u00e9 \u003c\u000a", "role": "user"},
			{"refusal": null, "reasoning_content": "Hm.", "content": "Oui.", "role": "assistant", "tool_calls": []} ],
			"tools": [{"function": {"description": "Finds.", "name": "f"}, "type": "function"}], "model": "m" }`,
		`{"model":"m","tools":[{"name":"f","description":"Finds."}],"system":[{"type":"text","text":"x-anthropic-billing-header: cch=1"},
			{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],"messages":[
			{"role":"user","content":[{"type":"text","text":"café"},{"type":"text","text":" <\n"}]},
			{"role":"assistant","content":[{"type":"thinking","thinking":"Hm."},{"type":"text","text":"Oui."}]}]}`,
		`{"model":"m","tools":[{"name":"f","description":"Finds."}],"instructions":"Be brief.","input":[{"role":"user","content":"café <\n"},
			{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"Oui."}]}]}`,
	} {
		if got := keyOf(t, body, ""); !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ngives %v, want %v", body, got, want)
		}
	}
}

func TestOtherContentChangesAKey(t *testing.T) {
	seen := map[uint64]string{}
	for _, rest := range []string{
		`"prompt":"ab"`, `"prompt":"ac"`, `"input":["a","b"]`, `"prompt":[1,23]`, `"prompt":[12,3]`, `"prompt":null`,
		`"system":"s","prompt":"ab"`, `"tools":[{"description":"d"}],"prompt":"ab"`,
	} {
		k := keyOf(t, `{"model":"m",`+rest+`}`, "")
		hash := k.marks[len(k.marks)-1].hash
		if other, ok := seen[hash]; ok {
			t.Errorf("%s and %s have one hash", rest, other)
		}
		seen[hash] = rest
	}
	if r := new(meter.Request); NewKey(r, nil, "a", "s").session == NewKey(r, nil, "b", "s").session {
		t.Error("two tenants share a session")
	}
}

func TestARequestHasTheRungsOfAnyLongerOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		n := 1 + random.IntN(1<<random.IntN(17))
		own, longer := slices.Collect(rungs(n, sparse)), n+random.IntN(n)
		if own[len(own)-1] != n || len(own) > 64 {
			t.Fatalf("the rungs of %d are %v", n, own)
		}
		for i := range rungs(longer, sparse) {
			if i <= n && !slices.Contains(own, i) {
				t.Fatalf("%d is a rung of %d and not of %d", i, longer, n)
			}
		}
	}
}

func FuzzKey(f *testing.F) {
	f.Add(`{"model":"m","system":["a\n"],"tools":1,"messages":[{"content":[{"text":"\ud800"}]},[[[[[[[[1]]]]]]]]]}`, "s")
	f.Fuzz(func(t *testing.T, body, session string) {
		var r meter.Request
		if r.Scan([]byte(body)) != nil {
			return
		}
		if k := NewKey(&r, []byte(body), "", session); k != nil {
			if router := newRouter(1, 1, 1); router.send(k) != router.Choose(k, router.options).preferred && k.length() >= minGain {
				t.Error("the request was not remembered")
			}
		}
	})
}

// BenchmarkAffinity sets the hashing, and the work under the fleet's lock, beside the scan that every request gets.
func BenchmarkAffinity(b *testing.B) {
	for _, shape := range []struct{ messages, bytes int }{{1, 1000}, {9, 400}, {101, 1000}} {
		random, c := rand.New(rand.NewPCG(1, 1)), conversation{form: chat}
		for range shape.messages {
			c.texts = append(c.texts, prose(random, shape.bytes))
		}
		body, scanned, r := []byte(c.body()), new(meter.Request), newRouter(8, 8, 8, 8, 8, 8, 8, 8)
		k := keyOf(b, c.body(), "")
		run := func(name string, step func()) {
			b.Run(fmt.Sprintf("%dx%dB/%s", shape.messages, shape.bytes, name), func(b *testing.B) {
				_ = scanned.Scan(body) // keyOf has checked it
				for b.Loop() {
					step()
				}
			})
		}
		run("scan", func() { _ = scanned.Scan(body) })
		run("hash", func() { NewKey(scanned, body, "", "") })
		run("place", func() { r.send(k) })
	}
}
