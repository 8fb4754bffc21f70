package upstream

import (
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	dialTimeout = 3 * time.Second
	maxIdle     = 1024
	// uvicorn and llama-server hang up after five idle seconds.
	idleTimeout = 3 * time.Second
)

// A Pool holds the idle connections to one engine.
type Pool struct {
	base    *url.URL
	address string

	mu     sync.Mutex
	idle   []*conn // oldest first
	closed bool
}

// NewPool returns a pool for the engine at base, an http or https URL.
func NewPool(base *url.URL) *Pool {
	port := base.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[base.Scheme]
	}
	return &Pool{base: base, address: net.JoinHostPort(base.Hostname(), port)}
}

// Prune closes the connections that have been idle for too long at now.
func (p *Pool) Prune(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c *conn) bool {
		old := now.Sub(c.idleSince) >= idleTimeout
		if old {
			c.abort()
		}
		return old
	})
}

// Close stops keeping connections. Requests in flight go on, and new ones can still be sent.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.abort()
	}
	p.idle, p.closed = nil, true
}

// take returns the connection that was used last, or nil.
func (p *Pool) take() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	c := p.idle[last]
	p.idle[last], p.idle = nil, p.idle[:last]
	return c
}

func (p *Pool) put(c *conn) {
	c.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == maxIdle {
		c.abort()
		return
	}
	p.idle = append(p.idle, c)
}

func (p *Pool) dial(ctx context.Context) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	if p.base.Scheme != "https" {
		return newConn(socket, socket), nil
	}
	secure := tls.Client(socket, &tls.Config{ServerName: p.base.Hostname()})
	if err := secure.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, err
	}
	return newConn(socket, secure), nil
}
