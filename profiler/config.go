package profiler

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net"
	"os"

	"github.com/warpsight/warpsight/cupti"
	"github.com/warpsight/warpsight/profiler/internal/endpoint"
)

const (
	defaultHost = "127.0.0.1"
	defaultPort = 18259
)

// AutoPort is the ListenPort that takes the first free port from the default on.
const AutoPort = -1

// Config describes a run or a replay. The zero value holds the defaults.
type Config struct {
	// ListenHost and ListenPort default to 127.0.0.1 and 18259.
	ListenHost string
	ListenPort int
	// Token, if set, is the bearer token that /signals and /metrics ask for.
	Token string
	// Report, if set, is the file that gets the final /signals document.
	Report string
	// DirectConsole gives the workload the real stdout and stderr, which the profiler then does not see.
	DirectConsole bool
	// Debug lets the sidecar write to stderr.
	Debug bool

	CUPTI cupti.Options
}

func (c Config) address() endpoint.Address {
	return endpoint.Address{
		Host:   cmp.Or(c.ListenHost, defaultHost),
		Port:   cmp.Or(max(c.ListenPort, 0), defaultPort),
		OrNext: c.ListenPort == AutoPort,
	}
}

// listen opens the socket, with an error for a user to read.
func (c Config) listen(ctx context.Context) (*net.TCPListener, error) {
	listener, err := c.address().Listen(ctx)
	if err != nil {
		return nil, fmt.Errorf("--listen-host, --listen-port: %w", err)
	}
	return listener, nil
}

// newLog returns the logger for our own messages.
func newLog() *log.Logger { return log.New(os.Stderr, "warpsight: ", 0) }

func announce(log *log.Logger, listener net.Listener) {
	log.Printf("serving http://%s/signals and /metrics", listener.Addr())
}
