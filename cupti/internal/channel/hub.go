package channel

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warpsight/warpsight/cupti/internal/segment"
	"github.com/warpsight/warpsight/cupti/internal/stream"
	"github.com/warpsight/warpsight/internal/handoff"
)

const (
	maxPeers    = 1024
	recheckTime = 5 * time.Second // for a process that closed our socket and lives on
)

// A Hub turns every process on a channel into one stream. It works only inside Poll, which never
// waits, so its caller sets the pace and a last Poll sees all that was ever sent.
type Hub struct {
	lobby    *handoff.Lobby
	handle   stream.Handler
	peers    []*peer
	watchers sync.WaitGroup
}

type peer struct {
	pid        int
	connection int // -1 once the process has closed it
	segment    *segment.Reader
	corrupt    bool
	checkedAt  time.Time
	notes      chan stream.Message
	stop       context.CancelFunc
}

// NewHub serves the channel that handoff.Listen made. It tells refused of each process that it turns away.
func NewHub(listener *os.File, token string, handle stream.Handler, refused func(error)) (*Hub, error) {
	h := &Hub{handle: handle}
	var err error
	if h.lobby, err = handoff.NewLobby(listener, token, h.admit, refused); err != nil {
		return nil, err
	}
	return h, nil
}

// Poll admits new processes, drains every ring and lets go of processes that have ended. It
// returns the most events that any one ring held.
func (h *Hub) Poll(now time.Time) (fullest int) {
	h.lobby.Poll(now)
	h.peers = slices.DeleteFunc(h.peers, func(p *peer) bool {
		gone := p.gone(now) // asked first, so that the drain below is sure to be the last
		fullest = max(fullest, h.drain(p))
		if gone {
			_ = h.handle(stream.Message{Kind: stream.End, Source: p.segment.Source()})
			p.close()
		}
		return gone
	})
	return fullest
}

// Close lets go of every process, and leaves the listener open.
func (h *Hub) Close() {
	h.lobby.Close()
	for _, p := range h.peers {
		p.close()
	}
	h.peers = nil
	h.watchers.Wait()
}

func (h *Hub) admit(guest handoff.Guest) error {
	pid, connection := guest.PID, guest.Connection
	reader, err := segment.Open(guest.Descriptor)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(h.peers, func(p *peer) bool { return p.segment.Inode() == reader.Inode() }); i >= 0 {
		reader.Close()
		h.peers[i].disconnect()
		h.peers[i].connection = connection
		return nil
	}
	if len(h.peers) == maxPeers {
		reader.Close()
		return fmt.Errorf("%d processes are being profiled already", maxPeers)
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &peer{pid: pid, connection: connection, segment: reader, notes: make(chan stream.Message, 2), stop: stop}
	h.peers = append(h.peers, p)
	h.watchers.Go(func() { watch(ctx, pid, p.notes) })
	p.corrupt = h.handle(stream.Message{Kind: stream.Begin, Source: reader.Source(), Payload: stream.Number(uint64(pid))}) != nil
	return nil
}

func (h *Hub) drain(p *peer) int {
	if p.corrupt {
		return 0
	}
	for len(p.notes) > 0 {
		note := <-p.notes
		note.Source = p.segment.Source()
		_ = h.handle(note) // any text is valid
	}
	events, err := p.segment.Drain(h.handle)
	if err != nil {
		// The connection stays open, or the library would offer the same segment again.
		p.corrupt = true
		_ = h.handle(stream.Message{Kind: stream.Corrupt, Source: p.segment.Source(), Payload: []byte(err.Error())})
	}
	return events
}

// gone reports whether the process can write no more. A closed connection nearly always means
// that it has ended, but some programs close every descriptor and carry on.
func (p *peer) gone(now time.Time) bool {
	if p.connection >= 0 {
		fds := []unix.PollFd{{Fd: int32(p.connection)}}
		if n, err := unix.Poll(fds, 0); err != nil || n == 0 {
			return false
		}
		p.disconnect()
	} else if now.Sub(p.checkedAt) < recheckTime {
		return false
	}
	p.checkedAt = now
	return !mapsSegment(p.pid, p.segment.Inode())
}

func (p *peer) disconnect() {
	if p.connection >= 0 {
		_ = unix.Close(p.connection)
	}
	p.connection = -1
}

func (p *peer) close() {
	p.stop()
	p.disconnect()
	p.segment.Close()
}
