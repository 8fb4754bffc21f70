package promapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"
)

// The limits keep a query from taking memory or CPU time from the workload.
const (
	maxConcurrent  = 2
	maxDuration    = 10 * time.Second // waiting for a turn included
	maxSamples     = 1_000_000
	maxSteps       = 11_000
	maxFormBytes   = 64 << 10
	maxQueryBytes  = 4 << 10
	maxLabelGrowth = 16
	maxNotes       = 10
)

// Prefix starts the path of every route.
const Prefix = "/api/v1/"

// Storage is what is queried.
type Storage interface {
	storage.Queryable
	// Oldest returns the time of the first samples.
	Oldest() time.Time
}

// An API serves the routes under [Prefix].
type API struct {
	storage Storage
	parser  parser.Parser
	engine  func() *promql.Engine
	turns   chan struct{}
}

// New returns the API over a storage that is sampled at the given interval.
func New(s Storage, interval time.Duration) *API {
	a := &API{storage: s, parser: parser.NewParser(parser.Options{}), turns: make(chan struct{}, maxConcurrent)}
	a.engine = sync.OnceValue(func() *promql.Engine {
		return promql.NewEngine(promql.EngineOpts{
			Parser: a.parser, MaxSamples: maxSamples, Timeout: maxDuration,
			EnableAtModifier: true, EnableNegativeOffset: true,
			NoStepSubqueryIntervalFn: func(int64) int64 { return interval.Milliseconds() },
		})
	})
	return a
}

// A request is one call of an endpoint.
type request struct {
	form
	path  string
	notes annotations.Annotations
}

// An endpoint returns the reply's data.
type endpoint func(*API, context.Context, *request) (any, error)

func endpointAt(path string) endpoint {
	switch path {
	case "query":
		return (*API).query
	case "query_range":
		return (*API).queryRange
	case "series":
		return (*API).series
	case "labels":
		return (*API).labelNames
	case "metadata": // Grafana's query editor asks, and shows an error without it
		return func(*API, context.Context, *request) (any, error) { return struct{}{}, nil }
	}
	if _, ok := labelIn(path); ok {
		return (*API).labelValues
	}
	return nil
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := &request{path: strings.TrimPrefix(r.URL.Path, Prefix)}
	serve := endpointAt(call.path)
	if serve == nil {
		writeError(w, failure{notFound, errors.New("not found")})
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if err := r.ParseForm(); err != nil {
		writeError(w, failure{badData, fmt.Errorf("invalid form, or one over %d KiB: %w", maxFormBytes>>10, err)})
		return
	}
	call.values = r.Form
	ctx, cancel := context.WithTimeout(r.Context(), min(call.duration("timeout", maxDuration), maxDuration))
	defer cancel()
	select {
	case a.turns <- struct{}{}:
		defer func() { <-a.turns }() // a result takes memory until it is sent
	case <-ctx.Done():
		writeError(w, failure{timeout, fmt.Errorf("query timed out waiting for its turn: %d run at a time", maxConcurrent)})
		return
	}
	if data, err := serve(a, ctx, call); err != nil {
		writeError(w, err)
	} else {
		writeData(w, data, call.notes)
	}
}
