package admin

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// MetricsHandler serves /metrics from a registry of its own.
func (r *Reporter) MetricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{r}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}

type collector struct{ *Reporter }

// Describe says nothing, since the set of metrics changes with the role.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, f := range c.facts(c.Status()) {
		desc := prometheus.NewDesc(f.Name, f.Help, nil, nil)
		switch f.Kind {
		case metrics.KindGauge:
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, f.Value)
		case metrics.KindCounter:
			out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, f.Value)
		case metrics.KindSummary:
			out <- prometheus.MustNewConstSummary(desc, uint64(f.Totals.Count), f.Totals.Sum, map[float64]float64{0.5: f.Totals.Median})
		}
	}
}
