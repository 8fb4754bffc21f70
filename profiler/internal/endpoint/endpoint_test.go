package endpoint

import (
	"context"
	"net"
	"testing"
)

func TestABusyPort(t *testing.T) {
	taken, err := Address{Host: "127.0.0.1"}.Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	address := Address{Host: "127.0.0.1", Port: taken.Addr().(*net.TCPAddr).Port}
	if _, err := address.Listen(t.Context()); !Busy(err) {
		t.Errorf("got %v", err)
	}

	next, err := Address{Host: address.Host, Port: address.Port, OrNext: true}.Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer next.Close()
	if got := next.Addr().(*net.TCPAddr).Port; got <= address.Port {
		t.Errorf("the port after %d is %d", address.Port, got)
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if address.Await(ended) != nil {
		t.Error("got a port that is taken")
	}
}
