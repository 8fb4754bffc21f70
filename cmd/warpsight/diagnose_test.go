package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestDiagnose(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer key" || r.URL.RawQuery != "active=1&limit=50&session_id=s1" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, `{"object":"router_request_history","records":[]}`)
	}))
	defer server.Close()
	for flags, want := range map[string]outcome{
		"--auth-env KEY --active --session-id s1 --timeout 29.5": {stdout: "No running requests of session s1."},
		"--auth-env KEY --request-id r1 --json":                  {stdout: `"code": "router_access_denied"`, stderr: "KEY must hold an admin key", code: 1},
		"--active --config missing.toml":                         {stderr: "missing.toml", code: 1},
		"--active --timeout 0":                                   {stderr: "more than 0", code: 2},
		"req_1":                                                  {stderr: "--request-id", code: 2},
	} {
		got := shell(t, "KEY=key WARPSIGHT_SERVING_HOME=. warpsight diagnose --router-url "+server.URL+" "+flags)
		if got.code != want.code || !strings.Contains(got.stdout, want.stdout) || !strings.Contains(got.stderr, want.stderr) {
			t.Errorf("%s: %+v", flags, got)
		}
	}
}
