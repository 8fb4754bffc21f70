package profiler

import (
	"os"
	"slices"
	"strings"
)

// workloadEnviron keeps Python's output timely, which it would hold back on seeing our pipe.
func workloadEnviron() []string {
	if _, set := os.LookupEnv("PYTHONUNBUFFERED"); set {
		return os.Environ()
	}
	return append(os.Environ(), "PYTHONUNBUFFERED=1")
}

// withVariables sets each NAME=value of added, in place of what an outer run has set.
func withVariables(environ, added []string) []string {
	for _, pair := range added {
		name, _, _ := strings.Cut(pair, "=")
		environ = slices.DeleteFunc(environ, func(old string) bool { return strings.HasPrefix(old, name+"=") })
	}
	return append(environ, added...)
}
