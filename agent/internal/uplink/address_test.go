package uplink

import (
	"context"
	"errors"
	"net/netip"
	"testing"
)

// twoHosts has this host at ours, listening on one address, and every router at theirs.
type twoHosts struct{ ours, theirs, listening string }

func (n twoHosts) route(context.Context, string) (ours, theirs netip.Addr, err error) {
	return netip.MustParseAddr(n.ours), netip.MustParseAddr(n.theirs), nil
}

func (n twoHosts) accepts(_ context.Context, address string) bool { return address == n.listening }

func TestARouterIsNeverSentToItsOwnLoopback(t *testing.T) {
	for _, c := range []struct {
		backend string
		network twoHosts
		want    string
	}{
		{"http://127.0.0.1:8000", twoHosts{"127.0.0.1", "127.0.0.1", ""}, "http://127.0.0.1:8000"},
		{"http://localhost:8000", twoHosts{"192.0.2.1", "192.0.2.1", ""}, "http://localhost:8000"},
		{"http://gpu7.test:8000", twoHosts{"192.0.2.1", "192.0.2.2", ""}, "http://gpu7.test:8000"},
		{"http://localhost:8000/api", twoHosts{"192.0.2.1", "192.0.2.2", "192.0.2.1:8000"}, "http://192.0.2.1:8000/api"},
		{"https://[::1]", twoHosts{"2001:db8::1", "2001:db8::2", "[2001:db8::1]:443"}, "https://[2001:db8::1]:443"},
		{"http://127.0.0.1:8000", twoHosts{"192.0.2.1", "192.0.2.2", "127.0.0.1:8000"}, ""},
	} {
		got, err := resolve(t.Context(), c.backend, "http://router.test", c.network)
		if got != c.want || errors.Is(err, errLoopbackOnly) != (c.want == "") {
			t.Errorf("%s on %v: got %q, %v; want %q", c.backend, c.network, got, err, c.want)
		}
	}
}
