// Package endpoint opens the socket on which the signals are served. It knows nothing of HTTP.
package endpoint

import (
	"context"
	"errors"
	"net"
	"strconv"
	"syscall"
	"time"
)

const (
	// autoPorts is how many ports are tried for an address that takes the first free one.
	autoPorts = 1000
	retry     = 500 * time.Millisecond
)

// Address says where to listen.
type Address struct {
	Host string
	Port int
	// OrNext takes the first free port from Port on.
	OrNext bool
}

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// Busy reports whether Listen failed only because someone else has the port.
func Busy(err error) bool { return errors.Is(err, syscall.EADDRINUSE) }

// Listen opens the socket.
func (a Address) Listen(ctx context.Context) (*net.TCPListener, error) {
	network := "tcp"
	if net.ParseIP(a.Host).To4() != nil {
		network = "tcp4" // or 0.0.0.0 would open every IPv6 address too
	}
	for last := min(a.Port+autoPorts-1, 65535); ; a.Port++ {
		listener, err := new(net.ListenConfig).Listen(ctx, network, a.String())
		if err == nil {
			return listener.(*net.TCPListener), nil
		}
		if !a.OrNext || !Busy(err) || a.Port >= last {
			return nil, err
		}
	}
}

// Await repeats Listen until it succeeds. It returns nil if ctx ends first.
func (a Address) Await(ctx context.Context) *net.TCPListener {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retry):
		}
		if listener, err := a.Listen(ctx); err == nil {
			return listener
		}
	}
}
