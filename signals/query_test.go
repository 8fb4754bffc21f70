package signals_test

import (
	"testing"

	"github.com/warpsight/warpsight/signals"
)

func TestQueriesAddUpOverTagSets(t *testing.T) {
	store := signals.NewStore(signals.Config{})
	sink, one, two := store.Sink("c"), signals.Tags{"pid": "1"}, signals.Tags{"pid": "2"}
	sink.AddCounter("bytes", one, 1<<60)
	sink.AddCounter("bytes", two, 1)
	sink.SetGauge("load", one, 0.25)
	sink.SetGauge("load", two, 0.5)
	sink.AddProfile("p", one, []signals.Frame{{Name: "a", Value: 5, Samples: 1}, {Name: "b", Value: 4, Samples: 1}})
	sink.AddProfile("p", two, []signals.Frame{{Name: "b", Value: 4, Samples: 2}})
	doc := store.Snapshot()

	if got := doc.Sum("bytes", nil).Uint64(); got != 1<<60+1 {
		t.Errorf("the sum of counters is %d, and not exact", got)
	}
	if all, second := doc.Sum("load", nil).Float64(), doc.Sum("load", two).Float64(); all != 0.75 || second != 0.5 {
		t.Errorf("gauges add up to %v, and to %v for one tag", all, second)
	}
	if got := doc.Sum("absent", nil); got.Valid() {
		t.Errorf("a missing series reads as %v", got)
	}
	if got := doc.Frames("p", nil); len(got) != 2 || got[0].Name != "b" || got[0].Value != 8 || got[0].Samples != 3 {
		t.Errorf("merged frames: %+v", got)
	}
	if doc.Collector("c").State != signals.Waiting || doc.Collector("other").Name != "" {
		t.Errorf("collectors: %+v", doc.Collectors)
	}
}

func TestRetagKeepsTotalsAndSparesOtherSeries(t *testing.T) {
	store := signals.NewStore(signals.Config{})
	sink, before := store.Sink("c"), signals.Tags{"pid": "1"}
	after := signals.Tags{"pid": "1", "rank": "3"}
	sink.AddCounter("mine", before, 5)
	sink.AddCounter("mine", signals.Tags{"pid": "2"}, 7)
	sink.AddCounter("theirs", before, 9)
	sink.Retag(before, after, "mine")
	sink.AddCounter("mine", after, 1)

	doc := store.Snapshot()
	if got := doc.Select("mine", before); len(got) != 1 || got[0].Stats.Total.Uint64() != 6 || got[0].Tags["rank"] != "3" {
		t.Errorf("after retagging: %+v", got)
	}
	if ranked := (signals.Tags{"rank": "3"}); len(doc.Select("mine", ranked)) != 1 || len(doc.Select("theirs", ranked)) != 0 {
		t.Errorf("other series were retagged: %+v", doc.Metrics)
	}
}
