package exposition

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// yieldAfter is how long a client may keep us waiting while another wants its place.
	yieldAfter = time.Second
	crowdPoll  = 20 * time.Millisecond
)

// A crowd is a listener that holds maxConnections at most. Clients that have stalled give way to new
// ones, or a few of them would keep out every scrape and health check until they timed out.
type crowd struct {
	net.Listener
	closed  atomic.Bool
	mu      sync.Mutex
	members map[*member]bool
}

type member struct {
	net.Conn
	// awaited is since when we have waited for a request, or for room to write. It is nil otherwise.
	awaited atomic.Pointer[time.Time]
}

func newCrowd(listener net.Listener) *crowd {
	return &crowd{Listener: listener, members: map[*member]bool{}}
}

func (c *crowd) Accept() (net.Conn, error) {
	conn, err := c.Listener.Accept()
	if err != nil {
		return nil, err
	}
	m := &member{Conn: conn}
	for !c.admit(m) {
		if c.closed.Load() {
			conn.Close()
			return nil, net.ErrClosed
		}
		time.Sleep(crowdPoll)
	}
	return m, nil
}

func (c *crowd) Close() error {
	c.closed.Store(true)
	return c.Listener.Close()
}

func (c *crowd) admit(m *member) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.members) == maxConnections {
		slowest := c.slowest()
		if slowest == nil {
			return false
		}
		_ = slowest.Close() // its goroutine sees to the rest
		delete(c.members, slowest)
	}
	c.members[m] = true
	return true
}

func (c *crowd) slowest() (found *member) {
	earliest := time.Now().Add(-yieldAfter)
	for m := range c.members {
		if since := m.awaited.Load(); since != nil && since.Before(earliest) {
			found, earliest = m, *since
		}
	}
	return found
}

// follow is the server's ConnState.
func (c *crowd) follow(conn net.Conn, state http.ConnState) {
	switch m := conn.(*member); state {
	case http.StateNew, http.StateIdle:
		m.awaited.Store(new(time.Now()))
	case http.StateActive:
		m.awaited.Store(nil)
	default:
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.members, m)
	}
}

func (m *member) Write(p []byte) (int, error) {
	m.awaited.Store(new(time.Now()))
	defer m.awaited.Store(nil)
	return m.Conn.Write(p)
}
