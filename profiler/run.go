package profiler

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/warpsight/warpsight/cupti"
	"github.com/warpsight/warpsight/profiler/internal/endpoint"
	"github.com/warpsight/warpsight/profiler/internal/report"
	"github.com/warpsight/warpsight/profiler/internal/runtags"
	"github.com/warpsight/warpsight/profiler/internal/sidecar"
	"github.com/warpsight/warpsight/profiler/internal/supervisor"
	"github.com/warpsight/warpsight/signals"
)

// Child returns at once, unless this process is one of the profiler's helpers. Then it does that
// job and exits.
func Child() {
	cupti.Child()
	supervisor.Child()
	sidecar.Child()
}

// Run runs command under the profiler, and ends this process as the command ended: with its exit
// status or by its signal. It returns only if the command was not started. If that is the
// command's own fault, the error has a method ExitCode() int, which gives 126 or 127.
func Run(ctx context.Context, config Config, command []string) error {
	status, err := run(ctx, config, command)
	if err == nil {
		supervisor.Exit(status)
	}
	return err
}

func run(ctx context.Context, config Config, command []string) (syscall.WaitStatus, error) {
	if len(command) == 0 {
		return 0, errors.New("no command to run")
	}
	tags, err := config.vet()
	if err != nil {
		return 0, err
	}
	listener, err := config.listen(ctx)
	if err != nil && !endpoint.Busy(err) {
		return 0, err
	}
	injection, err := cupti.Prepare(ctx, config.CUPTI, command, workloadEnviron())
	if err != nil {
		return 0, err
	}
	defer injection.Close()

	log := newLog()
	if injection.Notice != "" {
		log.Print(injection.Notice)
	}
	listeners, stopRetrying := offer(ctx, log, listener, config.address())
	defer stopRetrying()

	var parent *sidecar.Parent
	status, err := supervisor.Run(supervisor.Options{
		Command:       command,
		Environ:       injection.Environ,
		DirectConsole: config.DirectConsole,
		Started: func(pid int) {
			opts := config.sidecar(tags, injection)
			opts.Job.Workload, opts.Listener, opts.Log = pid, listeners, log
			parent = sidecar.Start(opts)
		},
	})
	if err != nil {
		return 0, err
	}
	if err := parent.Finish(status); err != nil {
		log.Printf("%s: %v", config.unfinished(), err)
	}
	return status, nil
}

// vet refuses what can be known to be wrong beforehand, and returns the context tags.
func (c Config) vet() (signals.Tags, error) {
	if c.Report != "" {
		if filepath.Clean(c.Report) == filepath.Clean(c.CUPTI.Record) {
			return nil, errors.New("--report and --record name the same file")
		}
		if err := report.Check(c.Report); err != nil {
			return nil, fmt.Errorf("--report: %w", err)
		}
	}
	return runtags.Find(os.DirFS("/proc"))
}

func (c Config) sidecar(tags signals.Tags, injection *cupti.Injection) sidecar.Options {
	opts := sidecar.Options{
		Job:     sidecar.Job{Context: tags, Token: c.Token, Report: c.Report, CUPTI: injection.Plan},
		Channel: injection.Channel,
		Flush:   c.Report != "" || c.CUPTI.Record != "",
	}
	if c.Debug {
		opts.Stderr = os.Stderr
	}
	return opts
}

// unfinished says what it costs that the last sidecar did not end in good order.
func (c Config) unfinished() string {
	if c.Report != "" {
		return fmt.Sprintf("the report %q was not written", c.Report)
	}
	return fmt.Sprintf("the recording %q may lack its end", c.CUPTI.Record)
}

// workloadEnviron keeps Python's output timely, which it would hold back on seeing our pipe.
func workloadEnviron() []string {
	if _, set := os.LookupEnv("PYTHONUNBUFFERED"); set {
		return os.Environ()
	}
	return append(os.Environ(), "PYTHONUNBUFFERED=1")
}

// offer yields listener or, if that is nil because the port is busy, the one that a retry gets.
func offer(ctx context.Context, log *log.Logger, listener *net.TCPListener, address endpoint.Address) (_ <-chan *net.TCPListener, stop func()) {
	listeners := make(chan *net.TCPListener, 1)
	if listener != nil {
		announce(log, listener)
		listeners <- listener
		return listeners, func() {}
	}
	log.Printf("%s is in use, so nothing is served until it is free; --listen-port auto picks a free port", address)
	ctx, cancel := context.WithCancel(ctx)
	var retrying sync.WaitGroup
	retrying.Go(func() {
		if listener := address.Await(ctx); listener != nil {
			listeners <- listener
			announce(log, listener)
		}
	})
	return listeners, func() {
		cancel()
		retrying.Wait()
	}
}
