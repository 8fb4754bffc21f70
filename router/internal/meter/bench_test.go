package meter

import (
	"strings"
	"testing"
)

// workloads are the steady state of a router: each reuses its Request or Observer.
func workloads(tb testing.TB) map[string]func() {
	request := func(messages int) func() {
		message := `{"role":"user","content":"` + strings.Repeat("lorem ipsum ", 80) + `"}`
		body := []byte(`{"model":"m","max_tokens":16,"messages":[` + strings.Repeat(message+",", messages-1) + message + `]}`)
		var r Request
		return func() {
			if err := r.Scan(body); err != nil {
				tb.Fatal(err)
			}
		}
	}
	reply := func(contentType, text string) func() {
		body := []byte(text)
		var o Observer
		return func() {
			o.Reset(200, contentType)
			if o.Write(body, epoch); o.Reply(0, 0).Outputs != 1 {
				tb.Fatal("no output seen")
			}
		}
	}
	return map[string]func(){
		"request of 1 KB":   request(1),
		"request of 100 KB": request(100),
		"buffered reply":    reply(plainJSON, `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":11,"completion_tokens":3}}`),
		"one event": reply(eventStream, events(`{"id":"chatcmpl-0123456789abcdef0123456789abcdef","object":"chat.completion.chunk","created":1700000000,`+
			`"model":"org/model-8b","choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}]}`)),
	}
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	for name, run := range workloads(t) {
		if n := testing.AllocsPerRun(10, run); n > 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkMeter(b *testing.B) {
	for name, run := range workloads(b) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
