package meter

import "strconv"

const maxLimitFields = 16

type limitField struct {
	Span
	Count // unknown for null, -1 and the like, which all mean no limit
}

// A Limit is the output limit that a caller asked for and the one that the engine got.
type Limit struct {
	Requested, Applied Count
	// Clamped says that the caller asked for more than was applied.
	Clamped bool
}

// Clamp holds the output of the body that was last scanned to ceiling tokens; 0 means no ceiling.
// It rewrites only limits above the ceiling, or adds one named key if the body sets none:
// "max_output_tokens" for the Responses form and "max_tokens" for the others.
//
// The result is body itself if nothing had to change, and otherwise a copy. Spans keep referring
// to body.
func (r *Request) Clamp(body []byte, ceiling int64, key string) ([]byte, Limit) {
	limit := Limit{Requested: r.Limit, Applied: r.Limit}
	if ceiling <= 0 || r.end == 0 {
		return body, limit
	}
	if limit.Clamped = r.Limit.N > ceiling; limit.Clamped || !r.Limit.Known {
		limit.Applied = Count{ceiling, true}
	}
	var out []byte
	copied := 0
	put := func(at Span, prefix string) {
		if out == nil {
			out = make([]byte, 0, len(body)+64)
		}
		out = append(append(out, body[copied:at.Start]...), prefix...)
		out, copied = strconv.AppendInt(out, ceiling, 10), at.End
	}
	for _, field := range r.limits {
		// A null beside a real limit is just an unused field.
		unused := r.Limit.Known && string(field.Of(body)) == "null"
		if field.N > ceiling || !field.Known && !unused {
			put(field.Span, "")
		}
	}
	if len(r.limits) == 0 {
		put(Span{r.end, r.end}, `,"`+key+`":`)
	}
	if out == nil {
		return body, limit
	}
	return append(out, body[copied:]...), limit
}
