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
        # The rest is the import table of docs/architecture.md. A $ matches one package and not those
        # under it, which are internal and so closed to others by Go itself.
        signals-and-leaves:
          files:
            - "${config-path}/signals/**"
            - "${config-path}/internal/**"
            - "!$test"
            - "!${config-path}/internal/{client,figures,findings}/**"
            - "!${config-path}/internal/{diff,doctor,query,top,trace}/**"
            - "!${config-path}/internal/{demo,sim}/**"
          deny:
            - {pkg: github.com/warpsight/warpsight/, desc: "signals and the leaves import nothing of ours"}
        sources:
          files: ["${config-path}/{cupti,bpf,agent,exposition,router}/**", "${config-path}/internal/{client,figures,findings}/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/cupti$, desc: &layers "the import table of docs/architecture.md forbids it"}
            - {pkg: github.com/warpsight/warpsight/bpf$, desc: *layers}
        servers:
          files: ["${config-path}/{cupti,bpf,agent,exposition,router,internal}/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/agent$, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/exposition$, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/profiler$, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/router$, desc: *layers}
        readers:
          files: ["${config-path}/{cupti,bpf,agent,exposition,router}/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/internal/client, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/internal/figures, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/internal/findings, desc: *layers}
        tools:
          files: ["${config-path}/{cupti,bpf,agent,exposition,profiler,router}/**", "${config-path}/internal/{client,figures,findings}/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/internal/diff, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/internal/doctor, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/internal/query, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/internal/top, desc: *layers}
            - {pkg: github.com/warpsight/warpsight/internal/trace, desc: *layers}
        profiler:
          files: ["${config-path}/profiler/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/router, desc: *layers}
        router:
          files: ["${config-path}/router/**", "!$test"]
          deny:
            - {pkg: github.com/warpsight/warpsight/signals, desc: *layers}
