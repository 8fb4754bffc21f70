package record

import (
	"strconv"
	"strings"
)

// appendLogLine writes a request in the form of slog's text handler, at a fraction of its cost.
func appendLogLine(b []byte, q *Request) []byte {
	text := func(key, value string) {
		switch {
		case value == "":
		case strings.ContainsFunc(value, func(c rune) bool { return c <= ' ' || c > '~' || c == '"' || c == '=' || c == '\\' }):
			b = strconv.AppendQuote(append(b, key...), value)
		default:
			b = append(append(b, key...), value...)
		}
	}
	number := func(key string, n Number) {
		if n.Known {
			b = strconv.AppendInt(append(b, key...), n.N, 10)
		}
	}
	b = appendTime(append(b, "time="...), q.ended)
	text(" level=INFO msg=request gateway_request_id=", q.id)
	if q.callerID != q.id {
		text(" request_id=", redact(q.callerID))
	}
	text(" session_id=", redact(q.sessionID))
	text(" model=", q.route.Model)
	text(" replica=", q.replica())
	number(" status=", positive(int64(q.status)))
	text(" result=", string(q.result))
	number(" latency_ms=", q.latency())
	number(" first_content_ms=", q.since(q.reply.FirstContent))
	number(" prompt_tokens=", known(q.prompt()))
	number(" completion_tokens=", known(q.reply.Completion))
	text(" finish_reason=", string(q.reply.Finish))
	return append(b, '\n')
}
