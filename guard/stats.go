package guard

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// stats are the only state that other goroutines read.
type stats struct {
	latched, shared  atomic.Int64 // Open breakers.
	cuts, failedCuts atomic.Int64
}

func (s *stats) openOf(t target) *atomic.Int64 {
	if t.latched() {
		return &s.latched
	}
	return &s.shared
}

// Collector exports the number of open breakers and of cuts. Trips are counted
// by the TripSink that keeps metrics.
func (g *Guard) Collector() prometheus.Collector {
	open := prometheus.NewDesc("agentopsd_breakers_open", "Breakers that are open now.", nil, nil)
	cuts := prometheus.NewDesc("agentopsd_breaker_cuts_total",
		"Requests that a breaker set out to cut, retries included.", []string{"result"}, nil)
	s := &g.stats
	return prometheus.CollectorFunc(func(ch chan<- prometheus.Metric) {
		ch <- prometheus.MustNewConstMetric(open, prometheus.GaugeValue, float64(s.latched.Load()+s.shared.Load()))
		ch <- prometheus.MustNewConstMetric(cuts, prometheus.CounterValue, float64(s.cuts.Load()), "cut")
		ch <- prometheus.MustNewConstMetric(cuts, prometheus.CounterValue, float64(s.failedCuts.Load()), "failed")
	})
}
