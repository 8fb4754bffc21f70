package main

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/warpsight/warpsight/profiler"
)

// servingSettings are those of every command that serves a store.
func servingSettings(config *profiler.Config) settings {
	return settings{
		{
			flag: "listen-host", variable: "LISTEN_HOST", initial: "127.0.0.1",
			usage: "serve on `HOST`",
			parse: host(&config.ListenHost),
		},
		{
			flag: "listen-port", variable: "LISTEN_PORT", initial: "18259",
			usage: "serve on `PORT`; auto takes the first free one from the default on",
			parse: port(&config.ListenPort),
		},
		{
			flag: "report", variable: "REPORT",
			usage: "write the final /signals document to `FILE`",
			parse: text(&config.Report),
		},
		// No flag, since anyone on the host can read a command line.
		{variable: "LISTEN_TOKEN", secret: true, parse: token(&config.Token)},
	}
}

func host(to *string) parser {
	return func(value string) error {
		*to = strings.TrimSuffix(strings.TrimPrefix(value, "["), "]")
		if _, err := netip.ParseAddr(*to); err != nil && !regexp.MustCompile(`^\w[\w.-]{0,252}$`).MatchString(value) {
			return errors.New("must be an IP address or a host name, without a port")
		}
		return nil
	}
}

func port(to *int) parser {
	return func(value string) error {
		if strings.EqualFold(value, "auto") {
			*to = profiler.AutoPort
		} else if err := number(to, 1, 65535, 1)(value); err != nil {
			return fmt.Errorf("%w, or auto", err)
		}
		return nil
	}
}

// token drops the line end that a secret made from a file tends to have, and that no header can carry.
func token(to *string) parser {
	return func(value string) error {
		*to = strings.TrimSpace(value)
		if *to == "" || len(*to) > 4096 || strings.ContainsFunc(*to, func(r rune) bool { return r < ' ' || r > '~' }) {
			return errors.New("must be 1 to 4096 printable ASCII characters")
		}
		return nil
	}
}
