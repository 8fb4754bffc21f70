package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A scope is a place in the file, with the keys that it takes.
type scope struct {
	place string
	keys  []string
}

var (
	topScope   = scope{"at the top level", []string{"routing_policy", "fallback_chain", "models"}}
	stepScope  = scope{"under routing_policy or a step of fallback_chain", []string{"name", "match", "exclude_if", "strategy", "max_tries"}}
	matchScope = scope{"under match", []string{"region", "engine", "organization", "machine", "gpu_model", "tags"}}
	ruleScope  = scope{"under a field of exclude_if", []string{"gt", "gte", "lt", "lte", "hold"}}
)

func gateScope() scope {
	s := scope{place: "under exclude_if"}
	for f := range NumFields {
		if f.gateable() {
			s.keys = append(s.keys, f.String())
		}
	}
	return s
}

// unsupported lists keys that other routers' policies hold. Ignoring one would leave its author
// relying on a limit that nothing enforces.
var unsupported = []struct{ key, why string }{
	{"fallback_provider", "warpsight never sends requests to outside providers"},
	{"mode", "warpsight has no tenant quotas"},
	{"quota", "warpsight has no tenant quotas"},
	{"max_input_tokens", "warpsight has no token budgets"},
	{"admit_budget_tokens", "warpsight has no token budgets"},
	{"images_max", "warpsight has no per-request caps"},
	{"max_inflight", "the agent's --capacity limits the requests in flight"},
	{"shed_if", "exclude_if refuses requests when it drops every replica"},
	{"preemptions_total", "a lifetime total would gate a replica for good"},
}

// unknown refuses a key that the scope does not take, with the most useful hint that applies.
func (r *reader) unknown(e entry, in scope) {
	for _, u := range unsupported {
		if u.key == e.key {
			r.fail(e.at, u.why+", so remove the key", "%s is not supported", e.key)
		}
	}
	for _, s := range []scope{topScope, stepScope, matchScope, gateScope(), ruleScope} {
		if slices.Contains(s.keys, e.key) {
			r.fail(e.at, "it belongs "+s.place+", so check the indentation", "%s is in the wrong place", e.key)
		}
	}
	r.fail(e.at, suggest(e.key, in.keys), "unknown key %q", e.key)
}

// suggest names the nearest choice, or all of them if none is near.
func suggest(word string, choices []string) string {
	word = strings.ToLower(word)
	distance := func(choice string) int { return levenshtein.ComputeDistance(word, choice) }
	best := slices.MinFunc(choices, func(a, b string) int { return distance(a) - distance(b) })
	if distance(best) <= max(1, len(best)/3) {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if i := slices.IndexFunc(choices, func(c string) bool { return len(word) > 1 && strings.HasPrefix(c, word) }); i >= 0 {
		return fmt.Sprintf("did you mean %q?", choices[i])
	}
	return "use one of " + strings.Join(choices, ", ")
}
