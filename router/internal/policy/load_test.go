package policy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func named(name, models string) string {
	return fmt.Sprintf("models: [%s]\nrouting_policy: {name: %s, strategy: least-loaded}", models, name)
}

// folder writes files, given as name and text, each newer than the one before.
func folder(t *testing.T, files ...[2]string) string {
	dir := t.TempDir()
	for i, f := range files {
		path, when := filepath.Join(dir, f[0]), time.Unix(int64(i+1), 0)
		if err := errors.Join(os.WriteFile(path, []byte(f[1]), 0o600), os.Chtimes(path, when, when)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestLoadSet(t *testing.T) {
	dir := folder(t,
		[2]string{"z.yml", named("older", "a")},
		[2]string{"b.yaml", named("newer", "a, b")},
		[2]string{"z.yaml", named("twin", "d")},
		[2]string{"broken.yaml", "models: [c]\nrouting: {}"},
		[2]string{"nameless.yaml", named("nameless", "")},
		[2]string{"_default.yaml", named("default", "e")},
		[2]string{".swap.yaml", "?"},
		[2]string{"global.txt", named("file", "")},
	)
	set, skipped, err := LoadSet(filepath.Join(dir, "global.txt"), dir)
	if err != nil {
		t.Fatal(err)
	}
	for model, want := range map[string]string{"a": "older", "b": "default", "c": "default", "d": "default"} {
		if got := set.For(model).Steps[0].Name; got != want {
			t.Errorf("%s is governed by %s, not %s", model, got, want)
		}
	}
	reasons := []string{`b.yaml: policy "z" governs model "a"`, "same name", "broken.yaml:2", "needs models"}
	if len(skipped) != len(reasons) {
		t.Fatalf("skipped %v", skipped)
	}
	for i, want := range reasons {
		if !strings.Contains(skipped[i].Error(), want) {
			t.Errorf("got %v, want %s", skipped[i], want)
		}
	}
}

func TestABadGlobalPolicyFailsTheLoad(t *testing.T) {
	dir := folder(t, [2]string{"_default.yaml", "nonsense: 1"})
	for _, c := range [][2]string{{"", dir}, {dir + "/_default.yaml", ""}, {dir + "/missing", ""}, {"", dir + "/missing"}} {
		if _, _, err := LoadSet(c[0], c[1]); err == nil || !strings.Contains(err.Error(), dir) {
			t.Errorf("%q: %v", c, err)
		}
	}
}

func TestSetsAreImmutable(t *testing.T) {
	empty := NewSet(nil)
	one, err := empty.WithNamed("one", mustParse(t, named("first", "a")))
	if err != nil || empty.For("a") != empty.Global() || one.Hash() == empty.Hash() {
		t.Fatalf("adding: %v", err)
	}
	if _, err := one.WithNamed("two", mustParse(t, named("x", "a"))); !errors.Is(err, ErrModelOwned) {
		t.Errorf("claiming another's model: %v", err)
	}
	if _, err := one.WithNamed("a\nb", mustParse(t, named("x", "b"))); err == nil {
		t.Error("a name with a newline was taken")
	}
	moved, err := one.WithNamed("one", mustParse(t, named("second", "b")))
	if err != nil || moved.For("a") != moved.Global() || one.For("a").Steps[0].Name != "first" {
		t.Errorf("replacing: %v", err)
	}
	if none, found := moved.WithoutNamed("one"); !found || none.Hash() != empty.Hash() {
		t.Error("removing did not restore the set")
	}
	if _, found := empty.WithoutNamed("one"); found {
		t.Error("removed what was not there")
	}
	if one.WithGlobal(mustParse(t, sample)).Hash() == one.Hash() {
		t.Error("the hash ignores the global policy")
	}
}

// Records carry the hash, so that a release must not change it for the same policy.
func TestHashIsStable(t *testing.T) {
	if got := NewSet(mustParse(t, sample)).Hash(); got != "bf96052df448cbc82adccbf9a999aea9cb77040323a7f30b9c62081270aaf813" {
		t.Error(got)
	}
}
