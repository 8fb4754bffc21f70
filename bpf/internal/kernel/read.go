package kernel

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/warpsight/warpsight/signals"
)

// A table reads a map of running totals, and remembers what it last saw.
type table[K, V comparable] struct {
	source *ebpf.Map
	last   map[K]*V
	keys   [32]K
	values [32]V
}

// read passes each entry to visit, with its previous value. One that is finished leaves the map.
func (t *table[K, V]) read(finished func(K, *V) bool, visit func(key K, now, before *V)) error {
	if t.last == nil {
		t.last = map[K]*V{}
	}
	var cursor ebpf.MapBatchCursor
	for {
		n, err := t.source.BatchLookup(&cursor, t.keys[:], t.values[:], nil)
		if err != nil && !errors.Is(err, ebpf.ErrKeyNotExist) {
			return fmt.Errorf("read %s: %w", t.source, err)
		}
		for i, key := range t.keys[:n] {
			now, before := &t.values[i], t.last[key]
			if before == nil {
				before = new(V)
				t.last[key] = before
			}
			// It is read again as it is removed, so that no addition falls between the two.
			final := finished(key, now) && t.source.LookupAndDelete(key, now) == nil
			visit(key, now, before)
			if *before = *now; final {
				delete(t.last, key)
			}
		}
		if err != nil {
			return nil
		}
	}
}

// RunQueue is the topic of the waits for a CPU. Every other topic is the number of an API.
const RunQueue = int(bpfTopicTOPIC_RUN_QUEUE)

// A Timing is what one process has added on one topic since the last read.
type Timing struct {
	PID, Topic  int
	Durations   signals.Histogram
	Nanoseconds uint64 // the sum of Durations
	Bytes       uint64
	Untimed     uint64 // calls that were only counted

	// Timed and Counted say whether Durations and Untimed have ever had anything.
	Timed, Counted bool
}

// Timings passes what is new to visit, which must not keep it. With all, it also passes the
// entries that have not changed. The entries of a process that is not alive are then dropped.
func (p *Programs) Timings(all bool, alive func(pid int) bool, visit func(*Timing)) error {
	var timing Timing
	finished := func(key bpfTimingKey, _ *bpfTiming) bool { return !alive(int(key.Pid)) }
	return p.timings.read(finished, func(key bpfTimingKey, now, before *bpfTiming) {
		if !all && *now == *before {
			return
		}
		bins := now.Bins
		for i := range bins {
			bins[i] -= before.Bins[i]
		}
		timing = Timing{
			PID: int(key.Pid), Topic: int(key.Topic), Timed: now.NotMin != 0, Counted: now.Untimed != 0,
			Nanoseconds: now.Sum - before.Sum, Bytes: now.Bytes - before.Bytes, Untimed: now.Untimed - before.Untimed,
		}
		timing.Durations = signals.HistogramOf(bins[:], 0, timing.Nanoseconds, ^now.NotMin, now.Max)
		if timing.Durations.Count() == 0 {
			// Read between a call's sum and its bin: the sum goes with the bin, next time.
			now.Sum, timing.Nanoseconds = before.Sum, 0
		}
		visit(&timing)
	})
}

// OffCPU is how long, and how often, one thread has been off the CPU since the last read.
type OffCPU struct {
	PID, TID           int
	Name               string
	Nanoseconds, Times [len(Reasons)]uint64
}

// Threads is Timings for off-CPU time.
func (p *Programs) Threads(all bool, alive func(pid int) bool, visit func(OffCPU)) error {
	finished := func(key bpfThreadKey, now *bpfOffCpu) bool { return now.Exited != 0 || !alive(int(key.Pid)) }
	return p.threads.read(finished, func(key bpfThreadKey, now, before *bpfOffCpu) {
		if !all && *now == *before {
			return
		}
		off := OffCPU{PID: int(key.Pid), TID: int(key.Tid), Name: unix.ByteSliceToString(now.Name[:])}
		for i := range Reasons {
			off.Nanoseconds[i], off.Times[i] = now.Nanoseconds[i]-before.Nanoseconds[i], now.Times[i]-before.Times[i]
		}
		visit(off)
	})
}

// Losses count what the programs could not record.
type Losses struct {
	Events  uint64 // the ring was full
	Threads uint64 // a thread could not be marked
	Entries uint64 // a map was full
	Calls   uint64 // a call outlasted its return probe
}

// Losses returns those since the last call.
func (p *Programs) Losses() (Losses, error) {
	before := p.losses
	if err := p.loaded.Variables[bpfVarLosses].Get(&p.losses); err != nil {
		return Losses{}, err
	}
	since := func(loss bpfLoss) uint64 { return p.losses[loss] - before[loss] }
	return Losses{since(bpfLossLOSS_EVENT), since(bpfLossLOSS_THREAD), since(bpfLossLOSS_TABLE), since(bpfLossLOSS_CALL)}, nil
}
