package cupti

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/warpsight/warpsight/cupti/internal/inject"
	"github.com/warpsight/warpsight/cupti/internal/locate"
)

// A choice is the outcome of vetting.
type choice struct{ good, rejected []locate.Verdict }

// choose vets the libcupti at the user's path, or else those that the search finds.
func choose(ctx context.Context, options Options, command, environ []string) (c choice, err error) {
	var candidates []locate.Candidate
	if path := options.explicitLibrary(); path == "" {
		candidates = locate.Search(command, environ)
	} else if candidates, err = locate.Explicit(path); err != nil {
		return c, fmt.Errorf("--cupti must be auto, on, off or the path of a libcupti: %w", err)
	}
	c.good, c.rejected = locate.Choose(ctx, candidates, environ)
	return c, nil
}

// failure says why no library was chosen, if none was.
func (c choice) failure() error {
	switch {
	case len(c.good) > 0:
		return nil
	case len(c.rejected) > 0:
		return fmt.Errorf("%s is no usable libcupti (%w)", c.rejected[0].Path, c.rejected[0].Err)
	}
	return errors.New("no libcupti was found")
}

// userSwitchers run their command as another user, to whom our descriptors are closed.
var userSwitchers = []string{"sudo", "doas", "su", "runuser", "gosu", "su-exec", "setpriv", "chpst", "setuidgid"}

// placeLibrary keeps the injected library in memory where the workload can reach it there.
func placeLibrary(dir string, command []string) (*inject.Library, error) {
	if dir != "" {
		return inject.InFolder(dir)
	}
	switches := slices.ContainsFunc(command, func(word string) bool { return slices.Contains(userSwitchers, filepath.Base(word)) })
	if !switches && descriptorsAreOpen() {
		if library, err := inject.InMemory(); err == nil {
			return library, nil
		}
	}
	for _, dir := range []string{os.TempDir(), "/dev/shm", "/var/tmp"} {
		if library, err := inject.InFolder(dir); err == nil {
			return library, nil
		}
	}
	return inject.InMemory() // still right for the processes that keep our user
}

// descriptorsAreOpen reports whether our children may open /proc/PID/fd/N of this process. They
// may not if it gained privilege when it started, as by setcap, which they do not inherit.
func descriptorsAreOpen() bool {
	const atSecure = 23 // AT_SECURE in the auxiliary vector
	auxv, _ := unix.Auxv()
	gained := slices.ContainsFunc(auxv, func(pair [2]uintptr) bool { return pair[0] == atSecure && pair[1] != 0 })
	dumpable, err := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	return !gained && err == nil && dumpable == 1
}
