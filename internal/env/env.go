package env

import (
	"os"
	"slices"
	"strings"
)

// prefixes are in order of precedence.
var prefixes = []string{"WARPSIGHT_", "GRAPHSIGNAL_"}

// Lookup returns the value of the variable with this suffix, and the name that
// it was found under, for error messages. An empty variable counts as unset,
// as manifests and shell scripts often leave one so.
func Lookup(suffix string) (name, value string, ok bool) {
	for _, prefix := range prefixes {
		if value := os.Getenv(prefix + suffix); value != "" {
			return prefix + suffix, value, true
		}
	}
	return "", "", false
}

// Prefixed returns the non-empty variables whose names go on with suffix, keyed
// by the rest of the name, whose case is kept: with "TAG_", WARPSIGHT_TAG_TEAM=ml
// gives {"TEAM": "ml"}.
func Prefixed(suffix string) map[string]string {
	found := map[string]string{}
	for _, prefix := range slices.Backward(prefixes) {
		for _, variable := range os.Environ() {
			name, value, _ := strings.Cut(variable, "=")
			if rest, ok := strings.CutPrefix(name, prefix+suffix); ok && value != "" {
				found[rest] = value
			}
		}
	}
	return found
}
