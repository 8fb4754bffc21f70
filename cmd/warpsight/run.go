package main

import (
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/warpsight/warpsight/cupti"
	"github.com/warpsight/warpsight/profiler"
)

func runCommand() *cli.Command {
	var config profiler.Config
	all := slices.Concat(
		servingSettings(&config),
		cuptiSettings(&config.CUPTI),
		ebpfSettings(&config.EBPF),
		launcherSettings(&config),
		agentSettings(&config.Agent),
	)
	return &cli.Command{
		Name:      "run",
		Usage:     "run a command, profile it, and serve /signals and /metrics",
		ArgsUsage: "[--] COMMAND [ARGUMENT...]",
		Flags:     repeatable(all.flags()),
		Action: func(c *cli.Context) error {
			if err := all.read(c); err != nil {
				return err
			}
			if !c.Args().Present() {
				return usageError(c, errors.New("no command to run"), false)
			}
			return profiler.Run(c.Context, config, c.Args().Slice())
		},
	}
}

func launcherSettings(config *profiler.Config) settings {
	return settings{
		{
			flag: "console", variable: "CONSOLE", initial: "on",
			usage: "pass output through the profiler (`on|off`); a full-screen program needs off",
			parse: isOff(&config.DirectConsole),
		},
		{flag: "summary", variable: "SUMMARY", bare: true, usage: "print a summary on stderr at the end", parse: isOn(&config.Summary)},
		{variable: "DEBUG", parse: isOn(&config.Debug)},
	}
}

func cuptiSettings(opts *cupti.Options) settings {
	return settings{
		{
			flag: "cuda-graph-trace", variable: "CUDA_GRAPH_TRACE", initial: "graph",
			usage: "time each graph replay as a whole, or each kernel in it (`graph|node`)",
			parse: oneOf(&opts.GraphTrace, "graph", "node"),
		},
		{
			flag: "cupti", variable: "CUPTI", initial: "auto",
			usage: "the libcupti at `PATH`; or auto, on (even beside another profiler) or off",
			parse: text(&opts.Library),
		},
		{
			flag: "cupti-pool", variable: "CUPTI_POOL", initial: "NVIDIA's",
			usage: "let CUPTI keep `N` buffers in device memory",
			parse: number(&opts.Pool, 4, 4096, 1),
		},
		{
			flag: "record", variable: "RECORD",
			usage: "save the raw records to `FILE`, for warpsight replay",
			parse: text(&opts.Record),
		},
		{
			flag: "record-limit", variable: "RECORD_LIMIT", initial: "1024",
			usage: "stop recording at `MIB` mebibytes",
			parse: number(&opts.RecordLimit, 1, 1<<30, 1<<20),
		},
		{variable: "CUPTI_BUFFER_KIB", parse: number(&opts.BufferKiB, 16, 16<<10, 1)},
		{variable: "CUPTI_GRAPH_WALK", parse: isOff(&opts.SkipGraphWalk)},
		{variable: "LIBRARY_DIR", parse: text(&opts.LibraryDir)},
	}
}
