package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// A Request is a POST to a path below the engine's URL.
type Request struct {
	Path, Query string
	Header      http.Header
	Body        []byte // not touched once Send has returned
	// Deadline bounds sending, and reading the reply, until Reply.SetDeadline moves it.
	Deadline time.Time
	// Redialled is set by Send if a kept connection was dead, and a new one was tried.
	Redialled bool
}

// A Reply is read like a body, and must be closed.
type Reply struct {
	Status int
	Header http.Header
	Length int64 // -1 if unknown

	body     io.Reader
	pool     *Pool
	conn     *conn
	keep     bool
	finished bool
	unwatch  func() bool
}

// Send returns once the head of the reply has come. When ctx ends the connection is closed,
// which is how an engine learns that it may stop.
func (p *Pool) Send(ctx context.Context, request *Request) (*Reply, error) {
	if c := p.take(); c != nil {
		reply, err := p.sendOn(ctx, c, request)
		switch {
		case err == nil && reply.Status == http.StatusRequestTimeout: // its farewell to an idle connection
			reply.Close()
		case !errors.Is(err, errSilent) || errors.Is(err, os.ErrDeadlineExceeded) || ctx.Err() != nil:
			return reply, err
		}
		request.Redialled = true
	}
	c, err := p.dial(ctx)
	if err != nil {
		return nil, err
	}
	return p.sendOn(ctx, c, request)
}

func (p *Pool) sendOn(ctx context.Context, c *conn, request *Request) (*Reply, error) {
	unwatch := context.AfterFunc(ctx, c.abort)
	_ = c.SetDeadline(request.Deadline) // it fails only on a closed connection, as the exchange will
	//nolint:bodyclose // that would read the body to its end; Reply.Close hangs up instead
	response, err := c.exchange(&http.Request{
		Method:        http.MethodPost,
		URL:           &url.URL{Host: p.base.Host, Path: strings.TrimSuffix(p.base.Path, "/") + request.Path, RawQuery: request.Query},
		Header:        request.Header,
		Body:          io.NopCloser(bytes.NewReader(request.Body)),
		ContentLength: int64(len(request.Body)),
	})
	if err != nil {
		unwatch()
		c.abort()
		return nil, err
	}
	return &Reply{
		Status: response.StatusCode, Header: response.Header, Length: response.ContentLength,
		body: response.Body, pool: p, conn: c, keep: !response.Close, unwatch: unwatch,
	}, nil
}

func (r *Reply) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	r.finished = err == io.EOF
	return n, err
}

// SetDeadline makes reads fail with os.ErrDeadlineExceeded from t on.
func (r *Reply) SetDeadline(t time.Time) { _ = r.conn.SetReadDeadline(t) }

// Close keeps the connection if the reply was read to its end, and hangs up otherwise.
func (r *Reply) Close() {
	if r.unwatch() && r.keep && r.finished && r.conn.reader.Buffered() == 0 {
		r.pool.put(r.conn)
	} else {
		r.conn.abort()
	}
}
