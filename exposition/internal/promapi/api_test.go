package promapi

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"

	"github.com/warpsight/warpsight/exposition/internal/recent"
)

func get(a *API, path string) (status int, body string) {
	w := httptest.NewRecorder()
	a.ServeHTTP(w, httptest.NewRequest(http.MethodGet, Prefix+path, nil))
	return w.Code, w.Body.String()
}

// stuck is a storage that never answers.
type stuck struct {
	storage.MockQuerier
	entered atomic.Int32
}

func (s *stuck) Oldest() time.Time                             { return time.Time{} }
func (s *stuck) Querier(int64, int64) (storage.Querier, error) { return s, nil }

func (s *stuck) Select(ctx context.Context, _ bool, _ *storage.SelectHints, _ ...*labels.Matcher) storage.SeriesSet {
	s.entered.Add(1)
	<-ctx.Done()
	return storage.ErrSeriesSet(ctx.Err())
}

func TestSlowQueriesTakeTurnsAndTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := new(stuck), time.Now()
		a := New(s, time.Second)
		var asking sync.WaitGroup
		for range 5 {
			asking.Go(func() {
				if status, body := get(a, "query?query=x&timeout=1h"); status != 503 || !strings.Contains(body, `"timeout"`) {
					t.Errorf("got %d %s", status, body)
				}
			})
		}
		if synctest.Wait(); s.entered.Load() != maxConcurrent {
			t.Errorf("%d queries run at once", s.entered.Load())
		}
		if asking.Wait(); time.Since(start) != maxDuration {
			t.Errorf("they took %v", time.Since(start))
		}
	})
}

func TestTooManySamples(t *testing.T) {
	db := recent.New(time.Minute, 200)
	samples := make([]recent.Sample, 200)
	for i := range samples {
		samples[i].Name = fmt.Sprint("m", i)
	}
	db.Append(time.Unix(100, 0), slices.Values(samples))
	status, body := get(New(db, time.Second), `query_range?query={__name__!=""}&start=100&end=110&step=1ms`)
	if status != 422 || !strings.Contains(body, "too many samples") {
		t.Errorf("got %d %.200s", status, body)
	}
}

func TestTooManySelectedSeries(t *testing.T) {
	db := recent.New(time.Minute, 1)
	db.Append(time.Unix(100, 0), slices.Values([]recent.Sample{{Name: "m"}}))
	a := New(db, time.Second)
	if status, body := get(a, "query?time=100&query=m*m"); status != 200 {
		t.Errorf("within the limit: %d %s", status, body)
	}
	if status, body := get(a, "query?time=100&query=m*m*m"); status != 422 || !strings.Contains(body, "over 2 series") {
		t.Errorf("over the limit: %d %s", status, body)
	}
}
