package cupti

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/warpsight/warpsight/cupti/internal/timeline"
	"github.com/warpsight/warpsight/signals"
)

const (
	maxTraceSeconds  = 600
	defaultTraceSize = "268435456"
)

// Routes returns the collector's HTTP handlers by path. GET /trace?seconds=N&max_bytes=M answers
// with a timeline of the next N seconds, as Chrome trace JSON.
func (c *Collector) Routes() map[string]http.Handler {
	return map[string]http.Handler{"/trace": http.HandlerFunc(c.serveTrace)}
}

func (c *Collector) serveTrace(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	refuse := func(status int, why string) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]string{"error": why})
	}
	seconds, _ := strconv.ParseFloat(r.FormValue("seconds"), 64)
	size, _ := strconv.ParseInt(cmp.Or(r.FormValue("max_bytes"), defaultTraceSize), 10, 64)
	if valid := seconds > 0 && seconds <= maxTraceSeconds && size >= timeline.MinSize; !valid {
		refuse(http.StatusBadRequest, fmt.Sprintf("seconds must be above 0 and at most %d, and max_bytes at least %d", maxTraceSeconds, timeline.MinSize))
		return
	}
	if c.channel == nil {
		refuse(http.StatusConflict, "this run has no CUPTI records; the cupti collector's reason says why")
		return
	}
	capture := timeline.NewCapture(time.Duration(seconds * float64(time.Second)))
	if !c.capture.CompareAndSwap(nil, capture) {
		refuse(http.StatusConflict, "another trace is being taken")
		return
	}
	defer c.capture.Store(nil)
	out := timeline.NewWriter(w, size)
	capture.CopyTo(r.Context(), out)
	_, _ = out.Close() // the client has left, or will miss the end
}

// WriteTrace converts a recording to Chrome trace JSON of at most maxBytes. After a fault in the
// recording the trace is still whole, and holds what came before.
func WriteTrace(out io.Writer, recording io.Reader, maxBytes int64) error {
	trace := timeline.NewWriter(out, max(maxBytes, timeline.MinSize))
	err := replay(recording, signals.NewStore(signals.Config{}).Sink("cupti"), trace)
	_, written := trace.Close()
	return errors.Join(err, written)
}
