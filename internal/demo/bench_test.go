package main

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/warpsight/warpsight/internal/sim/fleet"
	"github.com/warpsight/warpsight/internal/testenv"
)

// BenchmarkHang hangs one of three simulated replicas under steady load, and reports the latest
// that a request reached it: of-limit is that time over --stall-after plus 2 s, and should not pass 1.
// With detection off, requests keep coming for as long as the hang lasts.
func BenchmarkHang(b *testing.B) {
	const limit = stallAfter + 2*time.Second
	for _, setting := range []string{stallAfter.String(), "off"} {
		b.Run("stall-after="+setting, func(b *testing.B) {
			config := demo{warpsight: warpsight(b)}.fleetConfig()
			config.Replicas, config.StallAfter = 3, setting
			f := startFleet(b, config)
			defer f.Load(30, func(fleet.Result) {})()

			var latest time.Duration
			for b.Loop() {
				latest = max(latest, lastRequestInHang(b, f, 2*limit))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(latest.Seconds(), "s-to-last-request")
			b.ReportMetric(float64(latest)/float64(limit), "of-limit")
		})
	}
}

func lastRequestInHang(b *testing.B, f *fleet.Fleet, length time.Duration) time.Duration {
	before, err := f.Table(b.Context())
	must(b, err)
	testenv.Eventually(b, func() error {
		rows, err := f.Table(b.Context())
		must(b, err)
		served := since(before[0], rows[0]).done
		if served < 20 || slices.ContainsFunc(rows, func(r fleet.Row) bool { return r.Status.Stalled || r.Status.InFlight == 0 }) {
			return errors.New("the load is not spread over all replicas")
		}
		return nil
	})
	must(b, f.Replicas[0].Hang(b.Context()))
	time.Sleep(length)
	last, err := f.Replicas[0].Resume(b.Context())
	must(b, err)
	return last
}
