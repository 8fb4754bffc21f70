package promapi

import (
	"fmt"
	"time"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"
)

// rate() divides by its whole range, so ten seconds into a run, rate(x[1m]) would read a sixth of
// the truth. A range that reaches back beyond the history is therefore cut to it.

var errShortened = fmt.Errorf("%w: rate() covers only the history that there is, which is shorter than its range", annotations.PromQLInfo)

// A window is the range of one call of rate().
type window struct {
	*parser.MatrixSelector
	offset time.Duration
}

// windows lists those that end at the query's own time. With an @ anywhere there are none, since
// start() and end() would change their meaning in a query that is split.
func windows(expr parser.Expr) (found []window) {
	pinned := false
	parser.Inspect(expr, func(node parser.Node, path []parser.Node) error {
		switch n := node.(type) {
		case *parser.VectorSelector:
			pinned = pinned || n.Timestamp != nil || n.StartOrEnd != 0
		case *parser.SubqueryExpr:
			pinned = pinned || n.Timestamp != nil || n.StartOrEnd != 0
		case *parser.MatrixSelector:
			if directlyInRate(path) {
				found = append(found, window{n, n.VectorSelector.(*parser.VectorSelector).OriginalOffset})
			}
		}
		return nil
	})
	if pinned {
		return nil
	}
	return found
}

func directlyInRate(path []parser.Node) (in bool) {
	for _, node := range path {
		switch n := node.(type) {
		case *parser.SubqueryExpr:
			return false
		case *parser.Call:
			in = n.Func.Name == "rate"
		}
	}
	return in
}

// shorten cuts the windows of a query that is evaluated age after the oldest samples.
func shorten(expr parser.Expr, age time.Duration) (cut bool) {
	for _, w := range windows(expr) {
		if covered := age - w.offset; covered > 0 && covered < w.Range {
			w.Range, cut = covered+time.Millisecond, true // a range leaves out its first instant
		}
	}
	return cut
}

// reach is how far back the windows go.
func reach(expr parser.Expr) (longest time.Duration) {
	for _, w := range windows(expr) {
		longest = max(longest, w.Range+w.offset)
	}
	return longest
}

// A span is the steps from start to end, both included.
type span struct{ start, end time.Time }

// split gives each step whose windows need cutting a span of its own.
func split(start, end time.Time, step time.Duration, oldest time.Time, reach time.Duration) (spans []span) {
	joinable := false
	for at := start; !at.After(end); at = at.Add(step) {
		age := at.Sub(oldest)
		whole := age <= 0 || age >= reach
		if whole && joinable {
			spans[len(spans)-1].end = at
		} else {
			spans = append(spans, span{at, at})
		}
		joinable = whole
	}
	return spans
}
