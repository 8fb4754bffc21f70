package meter

import "strconv"

// maxCount is the largest believable count. Every JSON reader holds it exactly.
const maxCount = 1e15

// A Count is a number of tokens that may be unknown.
type Count struct {
	N     int64
	Known bool
}

// A Source says where a token count came from.
type Source string

// The sources.
const (
	Upstream  Source = "upstream"
	Estimated Source = "estimated"
	Unknown   Source = "unknown" // the count is 0, which proves nothing
)

// Tokens is a count with its provenance.
type Tokens struct {
	N      int64
	Source Source
}

// parseNumber reads a JSON number from 0 to maxCount.
func parseNumber(text []byte) (float64, bool) {
	if len(text) == 0 || len(text) > 32 || text[0] < '0' || text[0] > '9' {
		return 0, false
	}
	v, err := strconv.ParseFloat(string(text), 64)
	return v, err == nil && v <= maxCount
}

func parseCount(text []byte) Count {
	if v, ok := parseNumber(text); ok && v == float64(int64(v)) {
		return Count{int64(v), true}
	}
	return Count{}
}
