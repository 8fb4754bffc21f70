// Package version says which build of warpsight this is.
package version

import (
	"runtime/debug"
	"strings"
)

// Version is the release, set by: -ldflags "-X github.com/warpsight/warpsight/internal/version.Version=1.2.3"
var Version string

// String returns the release, else the version that the go command stamped, else "devel".
func String() string {
	var stamped string
	if info, ok := debug.ReadBuildInfo(); ok {
		stamped = info.Main.Version
	}
	return choose(Version, stamped)
}

func choose(release, stamped string) string {
	for _, version := range []string{release, stamped} {
		if version != "" && version != "(devel)" {
			return strings.TrimPrefix(version, "v")
		}
	}
	return "devel"
}
