package uprobe

import (
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/cilium/ebpf/link"
)

func TestMain(m *testing.M) {
	Child()
	m.Run()
}

// A pipe stands for a link, since its other end shows when the last copy is closed.
type pipeLink struct {
	link.Link
	file *os.File
}

func (p pipeLink) FD() int      { return int(p.file.Fd()) }
func (p pipeLink) Close() error { return p.file.Close() }

func TestTheReaperClosesLast(t *testing.T) {
	for name, end := range map[string]func(*Links){
		"release": (*Links).Release,
		"death":   func(links *Links) { _ = links.tie.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			far, near, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer far.Close()
			await := func(limit time.Duration) error {
				_ = far.SetReadDeadline(time.Now().Add(limit))
				_, err := far.Read(make([]byte, 1))
				return err
			}
			var links Links
			var reaper Reaper
			links.Add(pipeLink{file: near})
			reaper.Share(&links)
			reaper.Close()
			_ = near.Close()
			if err := await(200 * time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("ours was the last copy: %v", err)
			}
			end(&links)
			if err := await(30 * time.Second); !errors.Is(err, io.EOF) {
				t.Errorf("the copy was not closed: %v", err)
			}
		})
	}
}

func TestNoProbeIsSetOnEveryProcess(t *testing.T) {
	for _, pid := range []int{0, -1} {
		if _, err := Multi.Attach(nil, pid, nil); err == nil {
			t.Errorf("pid %d is accepted", pid)
		}
	}
}
