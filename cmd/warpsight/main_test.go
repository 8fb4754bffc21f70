package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestMain puts this binary on PATH under the product's names, and is the product when so started.
func TestMain(m *testing.M) {
	name := filepath.Base(os.Args[0])
	if name == "warpsight" || otherNames[name] != "" || strings.HasPrefix(name, "warpsight:") {
		main()
		os.Exit(0)
	}
	dir, err := os.MkdirTemp("", "warpsight")
	self, _ := os.Executable()
	err = errors.Join(err,
		os.Symlink(self, filepath.Join(dir, "warpsight")),
		os.Setenv("PATH", dir+":"+os.Getenv("PATH")),
		os.Setenv("GORACE", "atexit_sleep_ms=0"),
	)
	for name := range otherNames {
		err = errors.Join(err, os.Symlink(self, filepath.Join(dir, name)))
	}
	if err != nil {
		panic(err)
	}
	m.Run()
	_ = os.RemoveAll(dir)
}

type outcome struct {
	stdout, stderr string
	code           int
}

// shell runs a command line in a folder of its own.
func shell(t *testing.T, line string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func TestVersion(t *testing.T) {
	if got := shell(t, "warpsight --version; graphsignal-run -V"); got != (outcome{stdout: "warpsight devel\ngraphsignal-run devel\n"}) {
		t.Errorf("got %+v", got)
	}
}

func TestMistakesAreRefusedByName(t *testing.T) {
	for line, want := range map[string]string{
		"warpsight walk":                                              `"walk" is not a command`,
		"warpsight run":                                               "no command to run",
		"warpsight run --listen-prot 1 echo ran":                      "not defined: --listen-prot",
		"warpsight run --listen-port 65536 echo ran":                  `--listen-port "65536"`,
		"GRAPHSIGNAL_LISTEN_PORT=x graphsignal-run echo ran":          `GRAPHSIGNAL_LISTEN_PORT "x"`,
		"warpsight run --listen-host localhost:80 echo ran":           `--listen-host "localhost:80"`,
		"WARPSIGHT_CUDA_GRAPH_TRACE=all warpsight run echo ran":       `WARPSIGHT_CUDA_GRAPH_TRACE "all": must be graph or node`,
		"WARPSIGHT_DEBUG=loud warpsight run echo ran":                 `WARPSIGHT_DEBUG "loud"`,
		"WARPSIGHT_LISTEN_TOKEN=sécret warpsight run echo ran":        "WARPSIGHT_LISTEN_TOKEN: must be",
		"warpsight run --cupti-pool -1 echo ran":                      `--cupti-pool "-1"`,
		"warpsight run --report= echo ran":                            `--report "": must not be empty`,
		"warpsight run --report none/r.json echo ran":                 "--report: cannot create",
		"warpsight run --report r --record ./r echo ran":              "the same file",
		"warpsight run --listen-port auto --record none/r echo ran":   "--record",
		"warpsight run --listen-port auto --cupti ./none.so echo ran": "--cupti",
		"warpsight replay":                                            "takes one file",
		"warpsight replay none":                                       "open none: no such file",
		"echo text >r; warpsight replay r --report ./r":               "would overwrite",
		"echo text >r; warpsight replay r --listen-port 0":            `--listen-port "0"`,
		"seq 100 >r; warpsight replay r --report out":                 "recording",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			got := shell(t, line)
			if got.code == 0 || got.stdout != "" || !strings.Contains(got.stderr, want) || strings.Count(got.stderr, "\n") != 1 {
				t.Errorf("%s: got %+v", line, got)
			}
		})
	}
}
