package diagnose

import (
	"testing"
	"time"
)

// Users keep their settings across releases, so the sample is never edited.
func TestTheSampleSettingsOpenWhole(t *testing.T) {
	isolate(t)
	t.Setenv("TEAM_ROUTER_TOKEN", "")
	want := settings{
		routerURL: "https://router.example.com:8443", authEnv: "TEAM_ROUTER_TOKEN",
		credentialFile: "testdata/credentials-v1.txt", timeout: 2500 * time.Millisecond,
	}
	got, err := resolve(Options{Config: "testdata/settings-v1.toml"})
	if got != want || err != nil {
		t.Fatalf("got %+v, %v", got, err)
	}
	if key, err := got.credential(); key != "sample$key" || err != nil {
		t.Errorf("got the key %q, %v", key, err)
	}
}
