package record

import (
	"strings"
	"testing"
	"time"

	"github.com/warpsight/warpsight/router/internal/meter"
	"github.com/warpsight/warpsight/router/internal/policy"
)

// BenchmarkRecord gives the cost on the request's path, and of each encoding off it, for a
// replica that reports every signal.
func BenchmarkRecord(b *testing.B) {
	var signals policy.Values
	for field := range policy.NumFields {
		signals.Set(field, float64(field)/7)
	}
	r, h, route := start(b, Options{}), session("s1"), Route{Model: "m", Bytes: 1000, PromptTokens: 240, ConfigHash: strings.Repeat("ab", 32)}
	follow := func() *Request {
		q := r.Begin(h, Chat, "")
		q.Route(route)
		q.Admit(Admission{Replica: "a", Step: "routing_policy", Signals: &signals})
		q.Dispatch()
		q.Finish(Served, 200, &meter.Reply{FirstContent: time.Now(), Finish: meter.Stop})
		return q
	}
	q, buffer := follow(), make([]byte, 0, 8<<10)
	for name, run := range map[string]func(){
		"request path": func() { follow() },
		"log line":     func() { appendLogLine(buffer, q) },
		"journal line": func() { appendJournalLine(buffer, q) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
