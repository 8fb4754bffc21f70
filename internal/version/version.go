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
	version := Version
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	if version == "" || version == "(devel)" {
		return "devel"
	}
	return strings.TrimPrefix(version, "v")
}
