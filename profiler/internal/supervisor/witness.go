package supervisor

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// rollCall asks the witness to catch up. The kernel delivers the lowest pending signal first,
	// so when this one is reported, all that were sent before it have been.
	rollCall = lastSignal
	// patience bounds the wait for the witness, and the life of a report that no signal of ours
	// matches: that one was sent to the witness alone.
	patience = time.Second
)

// witness is an idle process in our process group that reports each signal it gets. Nothing in a
// signal says whether it was sent to a process or to its group, but only the latter reaches the
// witness too. Without a witness every signal is passed on: twice is better than never.
type witness struct {
	pid     int
	reports chan syscall.Signal // nil when there is no witness
	seen    [lastSignal + 1]sighting
	called  int // roll calls not yet answered
}

// sighting counts the reports of one signal that no signal of ours has matched yet.
type sighting struct {
	count int
	last  time.Time
}

func (s sighting) unmatched() int {
	if time.Since(s.last) > patience {
		return 0
	}
	return s.count
}

func (w *witness) start() {
	var pipe [2]int
	if unix.Pipe2(pipe[:], unix.O_CLOEXEC) != nil {
		return
	}
	from := os.NewFile(uintptr(pipe[0]), "witness")
	pid, err := forkWitness(pipe[1])
	_ = unix.Close(pipe[1])
	if err != nil {
		_ = from.Close()
		return
	}
	reports := make(chan syscall.Signal)
	*w = witness{pid: pid, reports: reports}
	go func() {
		defer close(reports)
		defer from.Close()
		for sig := make([]byte, 1); ; reports <- syscall.Signal(sig[0]) {
			if _, err := from.Read(sig); err != nil {
				return
			}
		}
	}()
}

func (w *witness) stop() {
	if w.reports == nil {
		return
	}
	_ = unix.Kill(w.pid, unix.SIGKILL)
	for range w.reports { //nolint:revive // waits for the reader to end
	}
	w.reap()
}

func (w *witness) reap() {
	_, _ = unix.Wait4(w.pid, nil, 0, nil) // as PID 1 we may have reaped it already
	w.reports = nil
}

// note takes one receive from reports. A witness that was killed is replaced after a pause,
// in case it is the system that keeps killing it.
func (w *witness) note(sig syscall.Signal, alive bool) {
	switch {
	case !alive:
		w.reap()
		time.Sleep(10 * time.Millisecond)
		w.start()
	case sig == rollCall:
		w.called = max(w.called-1, 0)
	default:
		w.seen[sig] = sighting{w.seen[sig].unmatched() + 1, time.Now()}
	}
}

// catchUp waits until the witness has reported every signal that it has been sent.
func (w *witness) catchUp() {
	if w.reports == nil || unix.Kill(w.pid, rollCall) != nil {
		return
	}
	timeout := time.After(patience)
	for w.called++; w.called > 0 && w.reports != nil; {
		select {
		case sig, alive := <-w.reports:
			w.note(sig, alive)
		case <-timeout:
			return
		}
	}
}

// saw reports whether sig, which we have just got, was sent to the whole group. The kernel signals
// a group's newest member first, so the witness had it before we did.
func (w *witness) saw(sig syscall.Signal) bool {
	w.catchUp()
	if w.seen[sig].unmatched() == 0 {
		return false
	}
	w.seen[sig].count--
	return true
}

func (w *witness) forget(sig syscall.Signal) { w.seen[sig] = sighting{} }
