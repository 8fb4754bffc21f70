# The --metrics-listen of each `warpsight router`.
- targets: ["127.0.0.1:2112"]
