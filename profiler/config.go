package profiler

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/warpsight/warpsight/agent"
	"github.com/warpsight/warpsight/cupti"
	"github.com/warpsight/warpsight/profiler/internal/report"
	"github.com/warpsight/warpsight/profiler/internal/runtags"
	"github.com/warpsight/warpsight/profiler/internal/sidecar"
)

// AutoPort is the ListenPort that takes the first free port from the default on.
const AutoPort = -1

// Config describes a run, an attachment or a replay. The zero value holds the defaults.
type Config struct {
	// ListenHost and ListenPort default to 127.0.0.1 and 18259.
	ListenHost string
	ListenPort int
	// Token, if set, is the bearer token that /signals and /metrics ask for.
	Token string
	// Report, if set, is the file that gets the final /signals document.
	Report string
	// Summary prints a summary of a run on stderr when its command has ended.
	Summary bool
	// DirectConsole gives the workload the real stdout and stderr, which the profiler then does not see.
	DirectConsole bool
	// Debug lets the sidecar write to stderr.
	Debug bool

	CUPTI cupti.Options
	EBPF  EBPF
	Agent agent.Config
}

// job refuses what can be known to be wrong beforehand, and returns what needs no workload yet.
func (c Config) job() (sidecar.Job, error) {
	if c.Report != "" {
		if c.CUPTI.Record != "" && resolve(c.Report) == resolve(c.CUPTI.Record) {
			return sidecar.Job{}, errors.New("--report and --record name the same file")
		}
		if err := report.Check(c.Report); err != nil {
			return sidecar.Job{}, fmt.Errorf("--report: %w", err)
		}
	}
	tags, err := runtags.Find(os.DirFS("/proc"))
	return sidecar.Job{Context: tags, Token: c.Token, Report: c.Report, EBPF: c.EBPF.options()}, err
}

// resolve gives one spelling for the path of a file that may not exist yet.
func resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}
