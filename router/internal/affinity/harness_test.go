package affinity

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warpsight/warpsight/router/internal/meter"
)

func keyOf(tb testing.TB, body, session string) *Key {
	tb.Helper()
	var r meter.Request
	if err := r.Scan([]byte(body)); err != nil {
		tb.Fatal(err)
	}
	return NewKey(&r, []byte(body), "", session)
}

// A router has a table, and replicas of these capacities.
type router struct {
	Table
	options []Option
}

func newRouter(capacities ...int) *router {
	r := new(router)
	for i, capacity := range capacities {
		r.options = append(r.options, Option{Site: new(Site), Capacity: capacity})
		r.options[i].Site.Identify(fmt.Sprint("peer-", i), "first", 0)
	}
	return r
}

// send places a request that ends at once.
func (r *router) send(k *Key) int {
	d := r.Choose(k, r.options)
	r.Commit(k, r.options, d)
	return d.Index
}

// prose has few words, so that texts often begin alike.
func prose(random *rand.Rand, size int) string {
	words := strings.Fields("what why is does the a cache queue token engine router batch")
	var text strings.Builder
	for end := size/2 + random.IntN(size); text.Len() < end; {
		text.WriteString(words[random.IntN(len(words))] + " ")
	}
	return fmt.Sprint(text.String(), random.Uint32(), "\n")
}

// A form writes a request from a system prompt, which may be empty, and alternating messages.
type form func(system string, texts []string) map[string]any

// The Anthropic and Responses forms give the keys of chat.
var forms = map[string]form{
	"chat": chat,
	"completion": func(system string, texts []string) map[string]any {
		return map[string]any{"prompt": system + strings.Join(texts, "")}
	},
	"examples": func(system string, texts []string) map[string]any {
		return map[string]any{"messages": messages(append([]string{system, "yes"}, texts...))}
	},
}

func chat(system string, texts []string) map[string]any {
	return map[string]any{"messages": append([]any{map[string]string{"role": "system", "content": system}}, messages(texts)...)}
}

func messages(texts []string) (list []any) {
	for i, text := range texts {
		list = append(list, map[string]string{"role": []string{"user", "assistant"}[i%2], "content": text})
	}
	return list
}

type conversation struct {
	form            form
	system, session string
	texts           []string
	replicas        []int // of each turn
}

func (c *conversation) body() string {
	request := c.form(c.system, c.texts)
	request["model"] = "m"
	body, _ := json.Marshal(request)
	return string(body)
}

// turn adds to the conversation, sends it and returns where it went.
func (c *conversation) turn(t *testing.T, random *rand.Rand, r *router) int {
	if len(c.texts) > 0 {
		c.texts = append(c.texts, prose(random, 100))
	}
	c.texts = append(c.texts, prose(random, 100))
	c.replicas = append(c.replicas, r.send(keyOf(t, c.body(), c.session)))
	return c.replicas[len(c.replicas)-1]
}

func (c *conversation) moved() bool { return slices.Min(c.replicas) != slices.Max(c.replicas) }

// eachWorkload runs a test for each form, with and without a shared system prompt and sessions.
func eachWorkload(t *testing.T, seeds uint64, test func(t *testing.T, random *rand.Rand, begin func() *conversation)) {
	for name, form := range forms {
		for kind := range 4 {
			shared, sessions := kind&1 != 0, kind&2 != 0
			t.Run(fmt.Sprintf("%s/system=%t/sessions=%t", name, shared, sessions), func(t *testing.T) {
				for seed := range seeds {
					random, model := rand.New(rand.NewPCG(seed, uint64(kind))), conversation{form: form}
					if shared {
						model.system = prose(random, 1000)
					}
					test(t, random, func() *conversation {
						c := model
						if sessions {
							c.session = fmt.Sprint(random.Uint64())
						}
						return &c
					})
				}
			})
		}
	}
}
