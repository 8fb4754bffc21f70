package main

import (
	"errors"
	"math"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/warpsight/warpsight/profiler"
)

func attachCommand() *cli.Command {
	var (
		config profiler.Config
		pid    int
	)
	all := slices.Concat(
		settings{{flag: "pid", usage: "watch the process `N` and its descendants", parse: number(&pid, 1, math.MaxInt32, 1)}},
		servingSettings(&config),
		ebpfSettings(&config.EBPF),
		agentSettings(&config.Agent),
	)
	return &cli.Command{
		Name:  "attach",
		Usage: "watch a process that is already running, without CUPTI or its console",
		Flags: repeatable(all.flags()),
		Action: func(c *cli.Context) error {
			if err := all.read(c); err != nil {
				return err
			}
			if pid == 0 || c.Args().Present() {
				return usageError(c, errors.New("attach takes --pid N, and no other argument"), false)
			}
			ctx, stop := untilSignal(c.Context, syscall.SIGHUP)
			defer stop()
			return profiler.Attach(ctx, config, pid)
		},
	}
}
