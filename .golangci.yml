version: "2"

run:
  allow-serial-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/warpsight/warpsight]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars

  exclusions:
    generated: strict
    rules:
      # Where the error of Close matters, as after a write, the call is not deferred.
      - linters: [errcheck]
        source: '^\s*defer [\w.]+\.Close\(\)'

  settings:
    errcheck:
      # Closing what was only read, or printing to a console that is gone, leaves nothing to do.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln

    nolintlint:
      require-explanation: true
      require-specific: true

    depguard:
      rules:
        everywhere:
          deny:
            - {pkg: github.com/prometheus/prometheus/config, desc: &cloud "it brings cloud SDKs"}
            - {pkg: github.com/prometheus/prometheus/discovery, desc: *cloud}
            - {pkg: github.com/prometheus/prometheus/tsdb$, desc: *cloud}
          files: ["!$test"]
        binary:
          files:
            - "!$test"
            - "!${config-path}/internal/demo/**"
            - "!${config-path}/internal/sim/**"
            - "!${config-path}/internal/testenv/**"
          deny:
            - {pkg: github.com/warpsight/warpsight/internal/sim, desc: &tests "it is for tests and the demo"}
            - {pkg: github.com/warpsight/warpsight/internal/testenv, desc: *tests}
        signals:
          files: ["${config-path}/signals/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/cupti, desc: &layers "the import table of docs/architecture.md forbids it"}
            - {pkg: github.com/warpsight/warpsight/bpf, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/agent, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/exposition, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/profiler, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/router, desc: *layers}
        cupti:
          files: ["${config-path}/cupti/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/bpf, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/agent, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/exposition, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/profiler, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/router, desc: *layers}
        bpf:
          files: ["${config-path}/bpf/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/cupti, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/agent, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/exposition, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/profiler, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/router, desc: *layers}
        agent:
          files: ["${config-path}/agent/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/cupti, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/bpf, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/exposition, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/profiler, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/router, desc: *layers}
        exposition:
          files: ["${config-path}/exposition/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/cupti, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/bpf, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/agent, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/profiler, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/router, desc: *layers}
        profiler:
          files: ["${config-path}/profiler/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/router, desc: *layers}
        router:
          files: ["${config-path}/router/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/signals, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/cupti, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/bpf, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/agent, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/exposition, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/profiler, desc: *layers}
        leaves:
          files:
            - "${config-path}/internal/**"
            - "!$test"
            - "!${config-path}/internal/demo/**"
            - "!${config-path}/internal/client/**"
            - "!${config-path}/internal/diff/**"
            - "!${config-path}/internal/doctor/**"
            - "!${config-path}/internal/figures/**"
            - "!${config-path}/internal/findings/**"
            - "!${config-path}/internal/query/**"
            - "!${config-path}/internal/sim/**"
            - "!${config-path}/internal/top/**"
            - "!${config-path}/internal/trace/**"
          deny:
            - {pkg: github.com/warpsight/warpsight/, desc: "a leaf imports nothing of ours"}
