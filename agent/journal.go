package agent

import (
	"io"
	"time"

	"github.com/warpsight/warpsight/signals"
)

const (
	journalLines = 64
	journalGrace = 500 * time.Millisecond
)

// A journal prints lines on a goroutine of its own. Standard error may be a pipe that nobody reads
// or a paused terminal, and a replica whose agent waited for it would drop off its routers.
type journal struct {
	sink    *signals.Sink
	lines   chan string
	printed chan struct{}
}

func startJournal(to io.Writer, sink *signals.Sink) *journal {
	j := &journal{sink: sink, lines: make(chan string, journalLines), printed: make(chan struct{})}
	go func() {
		defer close(j.printed)
		for line := range j.lines {
			_, _ = io.WriteString(to, "warpsight: "+line+"\n") // there is nowhere else to tell
		}
	}()
	return j
}

func (j *journal) print(line string) {
	select {
	case j.lines <- line:
	default:
		j.sink.Lost("agent_log_line", 1)
	}
}

// close waits for the last lines, but not for a write that is stuck, which nothing can interrupt.
func (j *journal) close() {
	close(j.lines)
	select {
	case <-j.printed:
	case <-time.After(journalGrace):
	}
}
