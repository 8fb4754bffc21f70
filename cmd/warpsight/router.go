package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/warpsight/warpsight/router"
)

// heapFloor is never touched, so it takes no memory. It only keeps a router with a small heap
// from collecting garbage every few hundred requests.
const heapFloor = 16 << 20

func routerCommand() *cli.Command {
	config := router.Config{
		RequestLog: os.Stderr,
		AdminKeys:  router.Keys{List: os.Getenv("HIVENET_ROUTER_ADMIN_API_KEYS")},
		AgentKeys:  router.Keys{List: os.Getenv("HIVENET_ROUTER_JWT_SECRET")},
	}
	all := slices.Concat(routerListeners(&config), routerKeys(&config), routerAdmission(&config), routerDeadlines(&config), routerRecords(&config))
	all = append(all, setting{flag: "open", bare: true, usage: "serve beyond loopback although a role has no keys", parse: isOn(&config.Open)})
	return &cli.Command{
		Name:        "router",
		Usage:       "send inference requests to the replicas that agents report",
		Flags:       all.flags(),
		Subcommands: []*cli.Command{diagnoseCommand()},
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return usageError(c, fmt.Errorf("router takes only flags, not %q", c.Args().First()), false)
			}
			if err := all.read(c); err != nil {
				return err
			}
			return runRouter(c.Context, config)
		},
	}
}

func runRouter(ctx context.Context, config router.Config) error {
	ctx, stop := asService(ctx)
	defer stop()
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	config.Reload, config.Log = reload, slog.New(slog.NewTextHandler(os.Stderr, nil))
	defer runtime.KeepAlive(make([]byte, heapFloor))
	return router.Run(ctx, config)
}

func routerListeners(c *router.Config) settings {
	return settings{
		{
			flag: "listen", variable: "ROUTER_LISTEN", initial: "127.0.0.1:8080",
			usage: "serve the API on `HOST:PORT`",
			parse: hostAndPort(&c.Listen),
		},
		{
			flag: "metrics-listen", variable: "ROUTER_METRICS_LISTEN", initial: "127.0.0.1:2112",
			usage: "serve /metrics on `HOST:PORT` too, or off",
			parse: hostAndPort(&c.MetricsListen, router.Off),
		},
		{flag: "tls-cert", usage: "serve HTTPS with the certificate chain in `FILE`", parse: text(&c.TLSCertFile)},
		{flag: "tls-key", usage: "the certificate's private key is in `FILE`", parse: text(&c.TLSKeyFile)},
		{flag: "allow-host", usage: "without keys, answer to these host `NAMES` too (commas between)", parse: hostNames(&c.AllowHosts)},
	}
}

// routerKeys are never flags themselves, since anyone on the host can read a command line.
func routerKeys(c *router.Config) settings {
	role := func(name string, keys *router.Keys) settings {
		variable := strings.ToUpper(name) + "_KEY"
		return settings{
			{variable: variable, secret: true, parse: text(&keys.List)},
			{
				flag:  name + "-key-file",
				usage: fmt.Sprintf("read %s keys from `FILE`, one on each line (or set $WARPSIGHT_%s)", name, variable),
				parse: text(&keys.File),
			},
		}
	}
	return slices.Concat(role("client", &c.ClientKeys), role("admin", &c.AdminKeys), role("agent", &c.AgentKeys))
}

func routerAdmission(c *router.Config) settings {
	return settings{
		{flag: "policy-file", usage: "read the global policy from `FILE`", parse: text(&c.PolicyFile)},
		{flag: "policy-model-dir", usage: "read per-model policies from `DIR`", parse: text(&c.PolicyModelDir)},
		{
			flag: "max-tries-per-step", initial: "3",
			usage: "allow `N` failed forwards in a step without max_tries",
			parse: number(&c.MaxTries, 1, 100, 1),
		},
		{
			flag: "queue-depth", initial: "30",
			usage: "let `N` requests for each model wait for a slot; 0 lets none",
			parse: queueDepth(&c.QueueDepth),
		},
		{
			flag: "body-memory-mb", initial: "512",
			usage: "hold at most `N` MiB of large request bodies",
			parse: number(&c.BodyMemory, 64, 1<<20, 1<<20),
		},
	}
}

func routerDeadlines(c *router.Config) settings {
	limit := func(flag, initial, usage string, to *time.Duration) setting {
		return setting{flag: flag, initial: initial, usage: usage, parse: timeSpan(to, time.Millisecond, 24*time.Hour)}
	}
	return settings{
		limit("admission-timeout", "30s", "longest `TIME` in the queue", &c.AdmissionTimeout),
		limit("startup-timeout", "5m", "longest `TIME` to the first byte of a reply's body", &c.StartupTimeout),
		limit("idle-timeout", "1m", "longest `TIME` between two bytes of a reply", &c.IdleTimeout),
		limit("request-timeout", "15m", "longest `TIME` for a whole request", &c.RequestTimeout),
		limit("drain-timeout", "the request timeout", "longest `TIME` to wait for requests after SIGTERM", &c.DrainTimeout),
		limit("unhealthy-after", "15s", "`TIME` without a push until a replica gets no requests", &c.UnhealthyAfter),
		limit("remove-after", "twice that", "`TIME` without a push until a replica is removed", &c.RemoveAfter),
	}
}

func routerRecords(c *router.Config) settings {
	return settings{
		{flag: "decision-log", usage: "keep a record of each request in `FILE`, as JSON lines", parse: text(&c.DecisionLog)},
		{
			flag: "decision-log-mb", initial: "64",
			usage: "rotate the decision log at `N` MiB",
			parse: number(&c.DecisionLogBytes, 1, 1024, 1<<20),
		},
		{
			flag: "request-log", initial: "on",
			usage: "log one line for each request: `on` or off",
			parse: func(value string) error {
				var off bool
				err := isOff(&off)(value)
				if off {
					c.RequestLog = nil
				}
				return err
			},
		},
		{
			flag: "max-output-tokens", initial: "no limit",
			usage: "hold each request's output to `N` tokens",
			parse: number(&c.MaxOutputTokens, 1, 1<<30, 1),
		},
	}
}

func hostAndPort(to *string, words ...string) parser {
	return func(value string) error {
		*to = value
		if _, port, err := net.SplitHostPort(value); (err != nil || port == "") && !slices.Contains(words, value) {
			return errors.New(strings.Join(append([]string{"must be an address such as 127.0.0.1:8080"}, words...), ", or "))
		}
		return nil
	}
}

func hostNames(to *[]string) parser {
	return func(value string) error {
		for name := range strings.SplitSeq(value, ",") {
			if err := host(&name)(strings.TrimSpace(name)); err != nil {
				return err
			}
			*to = append(*to, name)
		}
		return nil
	}
}

func queueDepth(to *int) parser {
	return func(value string) error {
		err := number(to, 0, 10_000, 1)(value)
		if *to == 0 {
			*to = router.NoQueue
		}
		return err
	}
}
