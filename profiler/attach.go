package profiler

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/warpsight/warpsight/agent"
	"github.com/warpsight/warpsight/profiler/internal/sidecar"
)

// Attach watches a process that is already running, and its descendants, until it or ctx ends.
// It gives every signal that needs nothing inside the process, and leaves the process as it was.
func Attach(ctx context.Context, config Config, pid int) error {
	job, err := config.job()
	if err != nil {
		return err
	}
	ctx, stop, err := whileAlive(ctx, pid)
	if err != nil {
		return err
	}
	defer stop()
	log := newLog()
	if job.Engine, err = runningEngine(pid, config.Agent, log); err != nil {
		return err
	}
	listener, err := config.listen(ctx)
	if err != nil {
		return err
	}
	config.EBPF.warn(ctx, log)
	announce(log, listener)
	job.Workload = pid
	return sidecar.Alone(ctx, job, listener)
}

// runningEngine recognises an engine whose command can no longer be changed.
func runningEngine(pid int, config agent.Config, log *log.Logger) (agent.Config, error) {
	var command, environ []string // without them, as for another user's process, the flags must say all
	if process, err := procfs.NewProc(pid); err == nil {
		command, _ = process.CmdLine()
		environ, _ = process.Environ()
	}
	engine, err := agent.Recognize(command, environ, config)
	if err == nil && !slices.Equal(engine.Command, command) {
		log.Print("the engine was started with its metrics off; `warpsight run` would switch them on")
	}
	return engine.Config, err
}

// whileAlive returns a context that also ends when the process does.
func whileAlive(ctx context.Context, pid int) (_ context.Context, stop func(), _ error) {
	fd, err := unix.PidfdOpen(pid, 0)
	switch {
	case errors.Is(err, unix.ESRCH):
		return nil, nil, fmt.Errorf("--pid %d: there is no such process", pid)
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT):
		return nil, nil, fmt.Errorf("--pid %d: that is a thread; give the id of its process", pid)
	case err != nil:
		return nil, nil, fmt.Errorf("--pid %d: %w", pid, err)
	}
	_ = unix.SetNonblock(fd, true) // so that the runtime polls it; it cannot fail on an open descriptor
	process := os.NewFile(uintptr(fd), "pidfd")
	raw, err := process.SyscallConn()
	if err != nil {
		return nil, nil, errors.Join(err, process.Close())
	}
	ctx, cancel := context.WithCancel(ctx)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		defer cancel()
		_ = raw.Read(func(fd uintptr) bool { // returns once it has ended, or stop closes the file
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return n > 0
		})
	})
	return ctx, func() {
		_ = process.Close()
		waiting.Wait()
	}, nil
}
