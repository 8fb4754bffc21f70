package exposition

import (
	"bytes"
	"encoding/json"
	"flag"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/warpsight/warpsight/signals"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestGolden(t *testing.T) {
	f := newFixture(t, nodeContext)
	f.work(1)
	f.SetGauge("user.ratio", nil, math.NaN())
	f.SetResource("process", signals.Tags{"process.pid": "42"}, signals.Tags{"process.command_line": "vllm serve m"})
	f.Error(signals.ErrorEntry{Message: "CUDA out of memory", Tags: signals.Tags{"stream": "stderr"}})
	f.store.Sink("ebpf").SetState(signals.Unavailable, "needs CAP_BPF and CAP_PERFMON")
	f.store.Sink("engine").SetState(signals.Off, "")

	var document bytes.Buffer
	if err := json.Indent(&document, f.get("/signals"), "", "  "); err != nil {
		t.Fatal(err)
	}
	for name, got := range map[string][]byte{"signals.json": document.Bytes(), "metrics.txt": f.get("/metrics")} {
		path := filepath.Join("testdata", name)
		if *update {
			if err := os.WriteFile(path, got, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), string(got)); diff != "" {
			t.Errorf("%s (-want +got; -update accepts it):\n%s", path, diff)
		}
	}
}
