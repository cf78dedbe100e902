package admin

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// MetricsHandler serves /metrics. Each request gets a registry of its own, because what it shows
// depends on who asks.
func (r *Reporter) MetricsHandler() http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, req *http.Request) {
		caller, err := r.identify(req, false)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		server := prometheus.NewRegistry()
		server.MustRegister(collector{r, caller})
		promhttp.HandlerFor(prometheus.Gatherers{process, server}, promhttp.HandlerOpts{}).ServeHTTP(w, req)
	})
	return mux
}

type collector struct {
	*Reporter
	caller *inspect.Caller
}

// Describe declares no metrics, because the set of metrics changes with the server's role.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c.collectCertificates(out)
	send(out, c.metricsFor(c.caller, c.Status()))
}

func send(out chan<- prometheus.Metric, all []metrics.Metric) {
	for _, f := range all {
		var labels []string
		if f.Label != "" {
			labels = []string{f.Label}
		}
		desc := prometheus.NewDesc(f.Name, f.Help+".", labels, nil)
		for i := range f.Samples {
			s := &f.Samples[i]
			out <- metric(desc, f.Kind, s, []string{s.Key}[:len(labels)])
		}
	}
}

func metric(desc *prometheus.Desc, kind metrics.Kind, s *metrics.Sample, labels []string) prometheus.Metric {
	switch t := &s.Totals; kind {
	case metrics.Counter:
		return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, s.Value, labels...)
	case metrics.Median:
		return prometheus.MustNewConstSummary(desc, uint64(t.Count), t.Sum, t.Quantiles(.5), labels...)
	case metrics.Percentiles:
		return prometheus.MustNewConstSummary(desc, uint64(t.Count), t.Sum, t.Quantiles(.5, .9, .99), labels...)
	case metrics.Buckets:
		buckets, count := map[float64]uint64{}, uint64(0)
		for i, n := range s.Histogram.Buckets {
			count += n
			if i < len(metrics.Bounds) {
				buckets[metrics.Bounds[i]] = count
			}
		}
		return prometheus.MustNewConstHistogram(desc, count, s.Histogram.Seconds, buckets, labels...)
	}
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, s.Value, labels...)
}
