package upstream

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"time"
)

const maxHeaderBytes = 64 << 10

// errSilent marks a connection that ended before the first byte of a reply.
var errSilent = errors.New("the connection ended without a reply")

// A writer is needed only while a request is sent, so an open stream holds none.
var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 32<<10) }}

type conn struct {
	net.Conn
	abort     func() // closes the socket, without the farewell of TLS, which could block
	limit     io.LimitedReader
	reader    *bufio.Reader
	idleSince time.Time
}

func newConn(socket, stream net.Conn) *conn {
	c := &conn{Conn: stream, abort: func() { socket.Close() }, limit: io.LimitedReader{R: stream}}
	c.reader = bufio.NewReader(&c.limit)
	return c
}

// exchange writes a request and reads the head of its reply.
func (c *conn) exchange(request *http.Request) (*http.Response, error) {
	// An engine may refuse a request without reading it all, so a failed write can have a reply.
	sent := c.write(request) == nil
	c.limit.N = maxHeaderBytes
	if _, err := c.reader.Peek(1); err != nil {
		return nil, errors.Join(errSilent, err)
	}
	for {
		response, err := http.ReadResponse(c.reader, nil)
		if err != nil {
			return nil, err
		}
		if response.StatusCode >= http.StatusOK {
			c.limit.N = math.MaxInt64
			response.Close = response.Close || !sent
			return response, nil
		}
	}
}

func (c *conn) write(request *http.Request) error {
	w := writers.Get().(*bufio.Writer)
	defer writers.Put(w)
	defer w.Reset(nil)
	w.Reset(struct{ io.Writer }{c.Conn}) // hides ReadFrom, which would allocate a buffer
	if err := request.Write(w); err != nil {
		return err
	}
	return w.Flush()
}
