package main

import (
	"errors"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/warpsight/warpsight/profiler"
)

func replayCommand() *cli.Command {
	var config profiler.Config
	all := servingSettings(&config)
	return &cli.Command{
		Name:      "replay",
		Usage:     "serve a recording until Ctrl-C, or turn it into a report",
		ArgsUsage: "FILE",
		Flags:     all.flags(),
		Action: func(c *cli.Context) error {
			files, err := operands(c)
			if err != nil {
				return err
			}
			if len(files) != 1 {
				return usageError(c, errors.New("replay takes one file, made by run --record"), false)
			}
			if err := all.read(c); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			return profiler.Replay(ctx, config, files[0])
		},
	}
}
