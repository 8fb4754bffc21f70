// Package reexec starts the running binary again in a named role, for work that must not be able
// to take its caller down. It knows nothing of what the roles do.
package reexec

import (
	"context"
	"os"
	"os/exec"
)

// prefix starts a child's argv[0], so that ps shows what each process of ours is for.
const prefix = "warpsight:"

// Command returns a command that runs this binary in the given role. It goes through /proc, so it
// still works after an upgrade has replaced or removed the file.
func Command(ctx context.Context, role string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Args[0] = prefix + role
	return cmd
}

// Is reports whether Command started this process in the given role.
func Is(role string) bool {
	return len(os.Args) > 0 && os.Args[0] == prefix+role
}
