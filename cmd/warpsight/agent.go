package main

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/warpsight/warpsight/agent"
	"github.com/warpsight/warpsight/internal/wire"
	"github.com/warpsight/warpsight/profiler"
)

func agentCommand() *cli.Command {
	config := agent.Config{Engine: "vllm", BackendURL: "http://localhost:8888", RelayDrain: 30 * time.Second}
	all := append(agentSettings(&config), setting{
		flag: "drain-timeout", variable: "DRAIN_TIMEOUT", initial: "30s",
		usage: "after SIGTERM, let requests in the relay go on for `DURATION`",
		parse: timeSpan(&config.RelayDrain, time.Millisecond, 24*time.Hour),
	})
	return &cli.Command{
		Name:  "agent",
		Usage: "report an engine that is already running to routers",
		Flags: repeatable(all.flags()),
		Action: func(c *cli.Context) error {
			if err := all.read(c); err != nil {
				return err
			}
			if len(config.Routers) == 0 || c.Args().Present() {
				return usageError(c, errors.New("agent takes --router URL, and no argument"), false)
			}
			if _, err := agent.Recognize(nil, nil, config); err != nil {
				return cli.Exit(err, 2)
			}
			ctx, stop := asService(c.Context)
			defer stop()
			return profiler.RunAgent(ctx, config)
		},
	}
}

// agentSettings are those of every command that watches an engine. What config holds already is
// shown as the default. agent.Recognize checks the values against each other.
func agentSettings(config *agent.Config) settings {
	config.AgentKey = strings.TrimSpace(os.Getenv("HIVENET_ROUTER_JWT_SECRET"))
	return slices.Concat(engineSettings(config), uplinkSettings(config), replicaSettings(config))
}

func engineSettings(c *agent.Config) settings {
	const recognised = "from the command"
	return settings{
		{
			flag: "engine", variable: "ENGINE", initial: cmp.Or(c.Engine, recognised),
			usage: "the `ENGINE`: " + strings.Join(agent.Engines(), ", ") + " or off",
			parse: oneOf(&c.Engine, append(agent.Engines(), agent.Off)...),
		},
		{flag: "backend-url", variable: "BACKEND_URL", initial: cmp.Or(c.BackendURL, recognised), usage: "the engine serves at `URL`", parse: text(&c.BackendURL)},
		{flag: "metrics-port", variable: "METRICS_PORT", initial: "the engine's", usage: "scrape the engine on `PORT`", parse: number(&c.MetricsPort, 1, 65535, 1)},
		{flag: "metrics-url", variable: "METRICS_URL", initial: "the engine's", usage: "scrape `URL`; or off", parse: text(&c.MetricsURL)},
		{flag: "health-url", variable: "HEALTH_URL", initial: "the engine's", usage: "probe `URL` for the engine's health", parse: text(&c.HealthURL)},
		{flag: "engine-key-file", variable: "ENGINE_KEY_FILE", usage: "read the engine's API key from `FILE`; or set $WARPSIGHT_ENGINE_KEY", parse: text(&c.EngineKeyFile)},
		{variable: "ENGINE_KEY", secret: true, parse: token(&c.EngineKey)},
		{
			flag: "engine-sample-interval", variable: "ENGINE_SAMPLE_INTERVAL", initial: "500ms with a router, else 1s",
			usage: "scrape the engine every `DURATION`", parse: timeSpan(&c.SampleInterval, 100*time.Millisecond, time.Minute),
		},
	}
}

func uplinkSettings(c *agent.Config) settings {
	return settings{
		{flag: "router", variable: "ROUTER", usage: "report to the router at `URL`, or to several with commas between", parse: commaList(&c.Routers)},
		{flag: "agent-key-file", variable: "AGENT_KEY_FILE", usage: "read the routers' agent key from `FILE`; or set $WARPSIGHT_AGENT_KEY", parse: text(&c.AgentKeyFile)},
		{variable: "AGENT_KEY", secret: true, parse: token(&c.AgentKey)},
		{flag: "router-ca-file", variable: "ROUTER_CA_FILE", initial: "the system's", usage: "trust routers signed by the authorities in `FILE`", parse: text(&c.RouterCAFile)},
		{
			flag: "routing-signal-interval", variable: "ROUTING_SIGNAL_INTERVAL", initial: "500ms",
			usage: "push to the routers every `DURATION`", parse: timeSpan(&c.SignalInterval, 100*time.Millisecond, 10*time.Second),
		},
		{
			flag: "hardware-sample-interval", variable: "HARDWARE_SAMPLE_INTERVAL", initial: "2s",
			usage: "renew the hardware figures in the pushes every `DURATION`", parse: timeSpan(&c.HardwareInterval, 100*time.Millisecond, time.Minute),
		},
		{
			flag: "gpu-devices-file", variable: "GPU_DEVICES_FILE", initial: "all that are visible",
			usage: "report only the GPUs whose UUIDs are in `FILE`", parse: text(&c.GPUDevicesFile),
		},
		{
			flag: "stall-after", variable: "STALL_AFTER", initial: "30s",
			usage: "work without progress for `DURATION` is a hang; or off", parse: stallAfter(&c.StallAfter),
		},
		{flag: "advertise-url", variable: "ADVERTISE_URL", initial: "found", usage: "have routers call the engine, or the relay, at `URL`", parse: text(&c.AdvertiseURL)},
		{flag: "relay-listen", variable: "RELAY_LISTEN", usage: "relay the routers' requests from `HOST:PORT` to the engine", parse: text(&c.RelayListen)},
	}
}

func replicaSettings(c *agent.Config) settings {
	label := func(flag, initial, usage string, to *string) setting {
		return setting{flag: flag, variable: strings.ToUpper(strings.ReplaceAll(flag, "-", "_")), initial: initial, usage: usage, parse: text(to)}
	}
	return settings{
		label("model", "the first that the engine lists", "register for the model `NAME`", &c.Model),
		{
			flag: "capacity", variable: "CAPACITY", initial: "the engine's batch limit, else 256",
			usage: "take `N` requests at once from each router", parse: number(&c.Capacity, 1, wire.MaxCapacity, 1),
		},
		{
			flag: "capability", variable: "CAPABILITY", initial: "llm",
			usage: "the `KIND` of model: " + strings.Join(wire.Capabilities(), ", "), parse: oneOf(&c.Capability, wire.Capabilities()...),
		},
		label("peer-id", "from the host and the backend URL", "the replica's `ID`", &c.PeerID),
		label("region", "Unknown", "the `REGION`, for policies and metrics", &c.Region),
		label("organization", "Unknown", "the owner's `NAME`, for policies and metrics", &c.Organization),
		label("machine", "Unknown", "the machine's `NAME`, for policies and metrics", &c.Machine),
		{flag: "tags", variable: "TAGS", initial: "production", usage: "`TAGS` for policies, with commas between", parse: commaList(&c.Tags)},
		label("gpu-model", "the first GPU's", "the GPU's `NAME`, for policies", &c.GPUModel),
		label("deployment-id", "", "a deployment's `ID`, for the routing table", &c.DeploymentID),
		label("replica-id", "", "an `ID` of your own, for the routing table", &c.ReplicaID),
		label("llm-pretty-name", "", "a display `NAME`, for the list of models", &c.PrettyName),
		label("llm-info", "", "a `TEXT` about the model, for the list of models", &c.Info),
		{flag: "hide-llm", variable: "HIDE_LLM", bare: true, usage: "mark the model as hidden in the list of models", parse: isOn(&c.HideLLM)},
	}
}

func stallAfter(to *time.Duration) parser {
	return func(value string) error {
		if strings.EqualFold(value, "off") || value == "0" || value == "0s" {
			*to = agent.Never
			return nil
		}
		return timeSpan(to, time.Second, 24*time.Hour)(value)
	}
}

func commaList(to *[]string) parser {
	return func(value string) error {
		*to = nil
		for item := range strings.SplitSeq(value, ",") {
			if item = strings.TrimSpace(item); item != "" {
				*to = append(*to, item)
			}
		}
		if len(*to) == 0 {
			return errors.New("must not be empty")
		}
		return nil
	}
}

// repeatable makes a second --router or --tags add to the first, which it would otherwise replace.
func repeatable(flags []cli.Flag) []cli.Flag {
	for i, flag := range flags {
		if f, ok := flag.(*cli.StringFlag); ok && (f.Name == "router" || f.Name == "tags") {
			flags[i] = &cli.GenericFlag{Name: f.Name, Usage: f.Usage, DefaultText: f.DefaultText, Value: new(joined)}
		}
	}
	return flags
}

// joined is the values of a repeated flag.
type joined []string

func (j *joined) Set(value string) error { *j = append(*j, value); return nil }
func (j *joined) String() string         { return strings.Join(*j, ",") }
