# The --listen-host and --listen-port of each `warpsight run`. These are those of `make demo-fleet`.
- targets: ["127.0.0.1:18259", "127.0.0.1:18260"]
