package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/warpsight/warpsight/router"
)

func diagnoseCommand() *cli.Command {
	var query router.Query
	all := settings{
		{flag: "request-id", usage: "explain the request with this `ID`, from its X-Anvil-Request-Id header", parse: text(&query.RequestID)},
		{flag: "session-id", usage: "list the requests of the session with this `ID`", parse: text(&query.SessionID)},
		{flag: "active", usage: "list running requests, not finished ones", bare: true, parse: isOn(&query.Active)},
		{flag: "json", usage: "print JSON, not a page", bare: true, parse: isOn(&query.JSON)},
		{flag: "router-url", usage: "the router's `URL` [$WARPSIGHT_ROUTER_URL]", initial: "http://127.0.0.1:8080", parse: text(&query.RouterURL)},
		{flag: "auth-env", usage: "the `VARIABLE` that holds the admin key", initial: "WARPSIGHT_ROUTER_TOKEN or ANVIL_ROUTER_TOKEN", parse: text(&query.AuthEnv)},
		{flag: "config", usage: "the settings `FILE`", initial: "~/.anvil-serving/router-diagnostics.toml", parse: text(&query.Config)},
		{flag: "timeout", usage: "the `SECONDS` to wait for each read, up to 30", initial: "5", parse: readTimeout(&query.Timeout)},
	}
	return &cli.Command{
		Name:            "diagnose",
		Usage:           "ask a router what happened to a request, or what is running",
		Flags:           all.flags(),
		OnUsageError:    usageError, // set here too, as this is also a subcommand of router
		HideHelpCommand: true,
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return usageError(c, fmt.Errorf("%.140q is not a flag; give an id with --request-id or --session-id", c.Args().First()), false)
			}
			if err := all.read(c); err != nil {
				return err
			}
			return router.Diagnose(c.Context, c.App.Writer, query)
		},
	}
}

// readTimeout takes seconds, with or without a unit.
func readTimeout(to *time.Duration) parser {
	return func(value string) error {
		if timeSpan(to, time.Nanosecond, 30*time.Second)(inSeconds(value)) != nil {
			return errors.New("must be more than 0 and at most 30 seconds")
		}
		return nil
	}
}
