package profiler

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"syscall"

	"github.com/warpsight/warpsight/agent"
	"github.com/warpsight/warpsight/bpf"
	"github.com/warpsight/warpsight/cupti"
	"github.com/warpsight/warpsight/profiler/internal/endpoint"
	"github.com/warpsight/warpsight/profiler/internal/nvml"
	"github.com/warpsight/warpsight/profiler/internal/probes"
	"github.com/warpsight/warpsight/profiler/internal/sidecar"
	"github.com/warpsight/warpsight/profiler/internal/supervisor"
	"github.com/warpsight/warpsight/profiler/internal/tap"
)

// Child returns at once, unless this process is one of the profiler's helpers. Then it does that
// job and exits.
func Child() {
	cupti.Child()
	bpf.Child()
	nvml.Child()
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

// A launch gathers what the workload and its sidecars are started with.
type launch struct {
	log      *log.Logger
	workload supervisor.Options
	sidecar  sidecar.Options
}

func run(ctx context.Context, config Config, command []string) (syscall.WaitStatus, error) {
	l, err := newLaunch(config, command)
	if err != nil {
		return 0, err
	}
	engine, err := agent.Recognize(command, l.workload.Environ, config.Agent)
	if err != nil {
		return 0, err
	}
	listener, err := config.listen(ctx)
	if err != nil && !endpoint.Busy(err) {
		return 0, err
	}
	injection, err := cupti.Prepare(ctx, config.CUPTI, command, l.workload.Environ)
	if err != nil {
		return 0, err
	}
	defer injection.Close()

	// From here on nothing of ours keeps the workload from starting.
	l.addEngine(engine)
	l.addCUPTI(injection)
	l.addProbes()
	l.addConsole()
	config.EBPF.warn(ctx, l.log)
	listeners, stopRetrying := offer(ctx, l.log, listener, config.address())
	defer stopRetrying()
	l.sidecar.Listener = listeners
	return l.supervise(config.unfinished())
}

func newLaunch(config Config, command []string) (*launch, error) {
	if len(command) == 0 {
		return nil, errors.New("no command to run")
	}
	job, err := config.job()
	if err == nil {
		err = supervisor.Find(command[0])
	}
	if err != nil {
		return nil, err
	}
	l := &launch{log: newLog()}
	l.workload = supervisor.Options{Environ: workloadEnviron(), DirectConsole: config.DirectConsole}
	l.sidecar = sidecar.Options{Job: job, Files: sidecar.Files{}, Flush: config.unfinished() != "", Summary: config.Summary, Log: l.log}
	if config.Debug || len(config.Agent.Routers) > 0 { // the agent tells when it loses an engine or a router
		l.sidecar.Stderr = os.Stderr
	}
	return l, nil
}

func (l *launch) addEngine(engine agent.Launch) {
	l.workload.Command, l.sidecar.Job.Engine = engine.Command, engine.Config
	for _, notice := range engine.Notices {
		l.log.Print(notice)
	}
}

func (l *launch) addCUPTI(injection *cupti.Injection) {
	l.workload.Environ = injection.Environ
	l.sidecar.Job.CUPTI, l.sidecar.Files[sidecar.CUPTIChannel] = injection.Plan, injection.Channel
	if injection.Notice != "" {
		l.log.Print(injection.Notice)
	}
}

func (l *launch) addProbes() {
	channel, token, environ, err := probes.Listen()
	if err != nil {
		l.log.Printf("no user probes: %v", err)
		return
	}
	l.workload.Environ = withVariables(l.workload.Environ, environ)
	l.sidecar.Job.ProbeToken, l.sidecar.Files[sidecar.ProbeChannel] = token, channel
}

func (l *launch) addConsole() {
	if l.workload.DirectConsole {
		return
	}
	t, err := tap.Open()
	if err != nil {
		l.log.Printf("no console errors: %v", err)
		return
	}
	l.workload.Tap = t.Offer
	l.sidecar.Files[sidecar.Stdout], l.sidecar.Files[sidecar.Stderr], l.sidecar.Files[sidecar.Dropped] = t.Stdout, t.Stderr, t.Dropped
}

// supervise runs the workload. unfinished is what the user is told if the last sidecar fails.
func (l *launch) supervise(unfinished string) (syscall.WaitStatus, error) {
	leaving := make(chan struct{})
	l.sidecar.Leaving, l.workload.Leaving = leaving, sync.OnceFunc(func() { close(leaving) })
	var parent *sidecar.Parent
	l.workload.Started = func(pid int) {
		l.sidecar.Job.Workload = pid
		parent = sidecar.Start(l.sidecar)
	}
	status, err := supervisor.Run(l.workload)
	if err != nil {
		return 0, err
	}
	if err := parent.Finish(status); err != nil {
		l.log.Printf("%s: %v", unfinished, err)
	}
	return status, nil
}

// unfinished says what it costs if the last sidecar does not end in good order, or "" if nothing.
func (c Config) unfinished() string {
	switch {
	case c.Report != "":
		return fmt.Sprintf("the report %q was not written", c.Report)
	case c.CUPTI.Record != "":
		return fmt.Sprintf("the recording %q may lack its end", c.CUPTI.Record)
	case len(c.Agent.Routers) > 0:
		return "the routers may not know that this replica has left"
	case c.Summary:
		return "there is no summary"
	}
	return ""
}
