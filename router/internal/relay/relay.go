package relay

import (
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/warpsight/warpsight/internal/wire"
	"github.com/warpsight/warpsight/router/internal/fleet"
	"github.com/warpsight/warpsight/router/internal/record"
)

// ErrStopping is the cause with which a request's context ends when the router can wait for it
// no longer.
var ErrStopping = errors.New("the router is stopping")

// A Route is a path that is relayed as it is.
type Route struct {
	Path       string
	Capability string
	Kind       record.Kind
	Multipart  bool // the body may be a form
	Generates  bool // the reply is a completion, whose pace and end can be measured
	FrontEnd   bool // it is answered without running the model
}

// Routes lists the inference routes.
func Routes() []Route {
	return []Route{
		{Path: "/v1/chat/completions", Kind: record.Chat, Capability: wire.CapabilityLLM, Generates: true},
		{Path: "/v1/completions", Kind: record.Chat, Capability: wire.CapabilityLLM, Generates: true},
		{Path: "/v1/responses", Kind: record.Chat, Capability: wire.CapabilityLLM, Generates: true},
		{Path: "/v1/messages", Kind: record.Chat, Capability: wire.CapabilityLLM, Generates: true},
		{Path: "/v1/messages/count_tokens", Kind: record.Chat, Capability: wire.CapabilityLLM, FrontEnd: true},
		{Path: "/v1/embeddings", Kind: record.Embedding, Capability: wire.CapabilityEmbedding},
		{Path: "/v1/rerank", Kind: record.Rerank, Capability: wire.CapabilityReranker},
		{Path: "/v1/audio/speech", Kind: record.Speech, Capability: wire.CapabilityAudio},
		{Path: "/v1/audio/transcriptions", Kind: record.Transcription, Capability: wire.CapabilityAudio, Multipart: true},
		{Path: "/v1/audio/translations", Kind: record.Translation, Capability: wire.CapabilityAudio, Multipart: true},
	}
}

// Options adjust a Relay. All are required.
type Options struct {
	StartupTimeout   time.Duration // from sending to the first byte of the reply's body
	IdleTimeout      time.Duration // for each later read, and each write
	RequestTimeout   time.Duration // from the end of the upload to the last byte
	BodyMemory       int64         // for all large request bodies together
	AdmissionTimeout time.Duration // the fleet's, to tell a wait that ran out from a refusal
	MaxOutputTokens  int64         // 0 for no limit
	Records          *record.Recorder
	Log              *slog.Logger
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
	x.record = rl.options.Records.Begin(r.Header, route.Kind, client)
	w.Header()[record.IDHeader] = []string{x.record.ID()}
	defer x.recordEnd()
	defer x.finish()
	x.run()
}

// BodyBytes returns the memory that large request bodies hold.
func (rl *Relay) BodyBytes() int64 { return rl.bodies.used.Load() }

// BodiesRefused counts the requests for whose bodies there was no memory.
func (rl *Relay) BodiesRefused() uint64 { return rl.bodies.refused.Load() }
