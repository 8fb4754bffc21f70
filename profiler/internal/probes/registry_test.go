package probes

import (
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"os"
	"slices"
	"testing"
	"unsafe"

	"github.com/warpsight/warpsight/signals"
)

const (
	slotsAt = int(unsafe.Offsetof(header{}.slots))
	dataAt  = int(unsafe.Sizeof(header{}))
)

// sample returns the start of the memory that the "basic" scenario left under layout version 1,
// with RANK=3 and the token "sample". Programs built with that header stay in use, so the file is
// never made anew.
func sample(tb testing.TB) []byte {
	file, err := os.Open("testdata/layout-v1.gz")
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		tb.Fatal(err)
	}
	memory, err := io.ReadAll(unzipped)
	if err != nil {
		tb.Fatal(err)
	}
	return memory
}

// open returns a function that reads memory once more.
func open(tb testing.TB, memory []byte) (r *registry, read func() *signals.Document) {
	r, err := newRegistry(memory, "sample", 1, &ledger{levels: map[string]*level{}})
	if err != nil {
		tb.Fatal(err)
	}
	store := signals.NewStore(signals.Config{})
	return r, func() *signals.Document {
		r.publish(store.Sink("probes"))
		return store.Snapshot()
	}
}

func TestLayoutVersion1IsStillRead(t *testing.T) {
	_, read := open(t, sample(t))
	wantBasic(t, read(), signals.Tags{"process.pid": "1", "process.rank": "3"}, 1)
}

func TestSlotWrittenLateIsNotMissed(t *testing.T) {
	for late := range uint64(10) {
		r, read := open(t, sample(t))
		s := &r.header.slots[late]
		kind := s.kind.Swap(0)
		read()
		s.kind.Store(kind)
		wantBasic(t, read(), nil, 1)
	}
}

func TestCorruptSlotCostsOnlyItself(t *testing.T) {
	for name, corrupt := range map[string]func(*slot){
		"kind":       func(s *slot) { s.kind.Store(77) },
		"flag alone": func(s *slot) { s.kind.Store(uint32(onDevice)) },
		"orphan":     func(s *slot) { s.kind.Store(uint32(kindFrame)) },
		"misaligned": func(s *slot) { s.data.Add(1) },
		"far data":   func(s *slot) { s.data.Store(math.MaxUint32 - 7) },
		"far text":   func(s *slot) { s.text.Store(math.MaxUint32) },
		"long text":  func(s *slot) { s.textSize.Store(maxText + 1) },
		"open text":  func(s *slot) { s.textSize.Store(2) },
	} {
		t.Run(name, func(t *testing.T) {
			r, read := open(t, sample(t))
			corrupt(&r.header.slots[2])
			read()
			d := read()
			wantAbsent(t, d, "depth")
			wantSum(t, d, "requests", nil, 3)
			wantSum(t, d, "warpsight_records_lost", signals.Tags{"reason": lostCorrupt}, 1)
		})
	}
}

func TestTotalWrapsButNeverFalls(t *testing.T) {
	var seen total
	var got []uint64
	for _, now := range []uint64{10, 7, 12, math.MaxUint64, 4} {
		got = append(got, seen.advance(now))
	}
	if want := []uint64{10, 0, 2, math.MaxUint64 - 12, 5}; !slices.Equal(got, want) {
		t.Errorf("growth = %v, want %v", got, want)
	}
}

// FuzzRegistry overwrites the counts, the slots and the data, before and between two readings.
func FuzzRegistry(f *testing.F) {
	original := sample(f)
	f.Add(uint64(10), original[slotsAt:slotsAt+200], []byte{})
	f.Add(uint64(math.MaxUint64), binary.LittleEndian.AppendUint32(nil, 3), original[dataAt:dataAt+600])
	f.Fuzz(func(t *testing.T, claimed uint64, slots, data []byte) {
		memory := slices.Clone(original)
		r, read := open(t, memory)
		r.header.claimed.Store(claimed)
		copy(memory[slotsAt:], slots)
		copy(memory[dataAt:], data)
		read()
		copy(memory[slotsAt:], data)
		copy(memory[dataAt:], slots)
		if _, err := json.Marshal(read()); err != nil {
			t.Error(err)
		}
		r.release()
		if l := r.ledger; l.instruments != 0 || l.frames != 0 || len(l.levels) != 0 {
			t.Errorf("%+v is left after release", l)
		}
	})
}
