package router

import (
	"context"
	"io"
	"time"

	"github.com/warpsight/warpsight/router/internal/diagnose"
)

// A Query says what [Diagnose] asks, and whom. A setting left zero comes from the environment,
// then from the settings file.
type Query struct {
	RequestID string // excludes the next two
	SessionID string
	Active    bool // running requests, not finished ones
	JSON      bool // an anvil-router-diagnosis/v1 envelope, not a page for a person

	RouterURL string
	AuthEnv   string        // the variable that holds the admin key
	Config    string        // the settings file
	Timeout   time.Duration // for each read, up to 30 s
}

// Diagnose asks a router about a request, a session or what is running, and writes the answer to w.
// With Query.JSON, a failure is written as well as returned.
func Diagnose(ctx context.Context, w io.Writer, q Query) error {
	return diagnose.Run(ctx, w, diagnose.Options(q))
}
