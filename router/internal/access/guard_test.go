package access

import (
	"net"
	"net/http"
	"testing"
)

func TestHostsOfAKeylessRouter(t *testing.T) {
	local, open := Guard{Addr: &net.TCPAddr{IP: net.IPv6loopback}}, Guard{Addr: &net.TCPAddr{IP: net.IPv4zero}}
	for host, want := range map[string][2]bool{
		"localhost:8080":               {true, true},
		"[::1]:8080":                   {true, true},
		"192.0.2.7:8080":               {false, true},
		"router:8080":                  {false, true},
		"router.llm.svc":               {false, true},
		"router.llm.svc.cluster.local": {false, true},
		"page.example":                 {false, false},
		"localhost.page.example.":      {false, false},
	} {
		r := &http.Request{Host: host}
		if got := [2]bool{local.knowsHost(r), open.knowsHost(r)}; got != want {
			t.Errorf("%s: known on loopback and beyond: %v, want %v", host, got, want)
		}
	}
}
