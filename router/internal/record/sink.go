package record

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// gather is how long a sink lets records collect. One wake-up and one write for many
	// requests cost far less than one for each.
	gather = 20 * time.Millisecond
	// patience is how long Close waits for a disk or a pipe that has stopped.
	patience  = 3 * time.Second
	batchSize = 256 << 10
)

// A sink encodes and writes finished records on its own goroutine.
type sink struct {
	name   string
	encode func([]byte, *Request) []byte
	write  func(lines []byte) (lost int, err error)
	log    *slog.Logger

	wake, stop chan struct{}
	done       chan error
	failing    bool

	overrun, unwritten atomic.Uint64

	mu      sync.Mutex
	pending []*Request // at most Capacity
}

func startSink(name string, encode func([]byte, *Request) []byte, write func([]byte) (int, error), release func() error, log *slog.Logger) *sink {
	s := &sink{
		name: name, encode: encode, write: write, log: log,
		wake: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan error, 1),
	}
	go func() {
		s.run()
		s.done <- release()
	}()
	return s
}

func (s *sink) add(q *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) == Capacity {
		s.overrun.Add(1)
		return
	}
	if s.pending = append(s.pending, q); len(s.pending) == 1 {
		s.wake <- struct{}{} // never blocks: run takes the last one before it empties pending
	}
}

func (s *sink) run() {
	var batch []*Request
	var lines []byte
	for stopped := false; !stopped; {
		select {
		case <-s.wake:
			time.Sleep(gather)
		case <-s.stop:
			stopped = true
		}
		s.mu.Lock()
		batch, s.pending = s.pending, batch[:0]
		select {
		case <-s.wake:
		default:
		}
		s.mu.Unlock()
		for i, q := range batch {
			if lines = s.encode(lines, q); len(lines) >= batchSize || i == len(batch)-1 {
				s.flush(lines)
				lines = lines[:0]
			}
		}
		clear(batch)
	}
}

func (s *sink) flush(lines []byte) {
	lost, err := s.write(lines)
	s.unwritten.Add(uint64(lost))
	switch {
	case err != nil && !s.failing:
		s.log.Warn("The decision log cannot be written; requests go on, and lost records are counted", "error", err)
	case err == nil && s.failing:
		s.log.Info("The decision log is being written again", "records_lost", s.unwritten.Load())
	}
	s.failing = err != nil
}

func (s *sink) close() error {
	close(s.stop)
	select {
	case err := <-s.done:
		return err
	case <-time.After(patience):
		return fmt.Errorf("the last records were not written: the %s blocked for %s", s.name, patience)
	}
}

func writeLines(w io.Writer) func([]byte) (int, error) {
	return func(lines []byte) (int, error) {
		n, err := w.Write(lines)
		return bytes.Count(lines[n:], []byte("\n")), err
	}
}
