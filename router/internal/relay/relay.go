package relay

import (
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/warpsight/warpsight/internal/wire"
	"github.com/warpsight/warpsight/router/internal/fleet"
)

// ErrStopping is the cause with which a request's context ends when the router can wait for it
// no longer.
var ErrStopping = errors.New("the router is stopping")

// A Route is a path that is relayed as it is.
type Route struct {
	Path       string
	Capability string
	Multipart  bool // the body may be a form
	Generates  bool // the reply is a completion, whose pace and end can be measured
}

// Routes lists the inference routes.
func Routes() []Route {
	return []Route{
		{Path: "/v1/chat/completions", Capability: wire.CapabilityLLM, Generates: true},
		{Path: "/v1/completions", Capability: wire.CapabilityLLM, Generates: true},
		{Path: "/v1/responses", Capability: wire.CapabilityLLM, Generates: true},
		{Path: "/v1/messages", Capability: wire.CapabilityLLM, Generates: true},
		{Path: "/v1/messages/count_tokens", Capability: wire.CapabilityLLM},
		{Path: "/v1/embeddings", Capability: wire.CapabilityEmbedding},
		{Path: "/v1/rerank", Capability: wire.CapabilityReranker},
		{Path: "/v1/audio/speech", Capability: wire.CapabilityAudio},
		{Path: "/v1/audio/transcriptions", Capability: wire.CapabilityAudio, Multipart: true},
		{Path: "/v1/audio/translations", Capability: wire.CapabilityAudio, Multipart: true},
	}
}

// Options adjust a Relay. All are required.
type Options struct {
	StartupTimeout time.Duration // from sending to the first byte of the reply's body
	IdleTimeout    time.Duration // for each later read, and each write
	RequestTimeout time.Duration // from the end of the upload to the last byte
	BodyMemory     int64         // for all large request bodies together
	Log            *slog.Logger
}

// A Relay is safe for concurrent use.
type Relay struct {
	fleet   *fleet.Fleet
	options Options
	bodies  budget
	warned  throttle
}

// New returns a relay to the replicas of f.
func New(f *fleet.Fleet, options Options) *Relay {
	return &Relay{fleet: f, options: options, bodies: budget{limit: options.BodyMemory}}
}

// Serve answers one request. client is the name that goes with its key, if any.
func (rl *Relay) Serve(w http.ResponseWriter, r *http.Request, route *Route, client string) {
	x := &exchange{relay: rl, w: w, r: r, route: route, client: client}
	defer x.finish()
	x.run()
}

// BodyBytes returns the memory that large request bodies hold.
func (rl *Relay) BodyBytes() int64 { return rl.bodies.used.Load() }

// BodiesRefused counts the requests for whose bodies there was no memory.
func (rl *Relay) BodiesRefused() uint64 { return rl.bodies.refused.Load() }
