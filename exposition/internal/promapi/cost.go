package promapi

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/prometheus/promql/parser"
)

// affordable refuses what takes memory that the engine's limit on samples does not count: the
// steps of a subquery, a series for each value, and labels that multiply in length. node is
// evaluated over span, and the calls around it lengthen its labels by the factor growth.
func affordable(node parser.Node, span time.Duration, growth int) error {
	switch n := node.(type) {
	case *parser.SubqueryExpr:
		span += n.Range
		if span < 0 || span/cmp.Or(n.Step, time.Second) > maxSteps || n.RangeExpr != nil || n.StepExpr != nil {
			return fmt.Errorf("a subquery needs a plain range and step that make at most %d steps", maxSteps)
		}
	case *parser.AggregateExpr:
		if n.Op == parser.COUNT_VALUES && span > 0 {
			return errors.New("count_values is answered only at an instant, not in a range query or subquery")
		}
	case *parser.Call:
		if growth *= copies(n); growth > maxLabelGrowth {
			return fmt.Errorf("label_join and label_replace may repeat a label at most %d times", maxLabelGrowth)
		}
	}
	for _, child := range parser.Children(node) {
		if err := affordable(child, span, growth); err != nil {
			return err
		}
	}
	return nil
}

// copies is how many labels a call can put into one.
func copies(call *parser.Call) int {
	switch call.Func.Name {
	case "label_join":
		return max(1, len(call.Args)-3)
	case "label_replace":
		return max(1, strings.Count(call.Args[2].String(), "$"))
	}
	return 1
}
