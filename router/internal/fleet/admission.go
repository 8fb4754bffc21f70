package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/warpsight/warpsight/router/internal/refusal"
)

// A waiter is handed its slot directly, so that no newcomer can take it first.
type waiter struct {
	search  *Search
	decided chan struct{}
	slot    *Slot
	refusal *refusal.Error
}

// Acquire returns a slot for the request, after waiting for one if need be. Its error is a
// *refusal.Error, or that of ctx.
func (f *Fleet) Acquire(ctx context.Context, s *Search) (*Slot, error) {
	f.awaitAgents(ctx, s.Model)
	m, w := f.enter(s)
	if w.decided != nil && !f.wait(ctx, m, w) {
		return nil, ctx.Err()
	}
	if w.refusal != nil {
		return nil, w.refusal
	}
	w.slot.fleet = f
	return w.slot, nil
}

// awaitAgents keeps a router that has just started from denying a model whose agents are on their way.
func (f *Fleet) awaitAgents(ctx context.Context, model string) {
	const poll = 20 * time.Millisecond
	for time.Now().Before(f.options.Settled) && ctx.Err() == nil && !f.knows(model) {
		time.Sleep(poll)
	}
}

func (f *Fleet) knows(model string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.models[model] != nil
}

// enter decides at once, or else puts the request in the queue and gives it a channel.
func (f *Fleet) enter(s *Search) (*model, *waiter) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.Policies == nil {
		s.Policies = f.policies
	}
	m := f.models[s.Model]
	if m == nil {
		m = &model{tally: newModelTally()} // thrown away, so that a caller's name never becomes a label
	}
	w, room := &waiter{search: s}, len(m.queue) < f.options.QueueDepth
	w.slot, w.refusal = selection{Search: s, model: m, now: time.Now()}.find(room)
	switch {
	case w.refusal != nil:
		if w.refusal.Kind == refusal.NoCapacity && f.options.QueueDepth > 0 {
			w.refusal = refusal.QueueFull.New("every replica of %q is at capacity, and %d requests are waiting", s.Model, len(m.queue))
		}
		m.tally.refuse(s, w.refusal)
	case w.slot == nil:
		w.decided = make(chan struct{})
		m.queue = append(m.queue, w)
	}
	return m, w
}

// wait returns false if the caller left before a decision. At its deadline, a request gets a
// last look, which goes on to the later steps.
func (f *Fleet) wait(ctx context.Context, m *model, w *waiter) bool {
	if w.search.OnQueue != nil {
		w.search.OnQueue()
	}
	begun, timer := time.Now(), time.NewTimer(f.options.AdmissionTimeout-w.search.Waited)
	defer timer.Stop()
	select {
	case <-w.decided:
	case <-timer.C:
	case <-ctx.Done():
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	w.search.Waited += now.Sub(begun)
	m.tally.QueueWait = observe(m.tally.QueueWait, waitBounds, now.Sub(begun).Seconds(), 1)
	i := slices.Index(m.queue, w)
	if i < 0 {
		return true
	}
	m.queue = slices.Delete(m.queue, i, i+1)
	return ctx.Err() == nil && w.retry(m, now, false)
}

// retry selects again for a waiter, and reports whether that decided it.
func (w *waiter) retry(m *model, now time.Time, mayWait bool) bool {
	omitted := w.search.Omitted
	w.slot, w.refusal = selection{Search: w.search, model: m, now: now, again: true}.find(mayWait)
	w.search.Omitted = omitted
	if w.refusal != nil {
		m.tally.refuse(w.search, w.refusal)
	}
	return w.slot != nil || w.refusal != nil
}

// offer gives the free slots of a replica to those who have waited longest.
func (f *Fleet) offer(r *replica, now time.Time) { f.dispatch(r.model, now, r) }

// dispatch selects again for each waiter in turn; if only is set, just while it has slots.
func (f *Fleet) dispatch(m *model, now time.Time, only *replica) {
	m.queue = slices.DeleteFunc(m.queue, func(w *waiter) bool {
		if only != nil && (only.full() || !only.healthy()) || !w.retry(m, now, true) {
			return false
		}
		close(w.decided)
		return true
	})
}
