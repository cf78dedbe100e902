package admin

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
)

// This file has what a bundle takes from the words and from /metrics.

// harmlessLabels have values that the server chooses. So does the label key, unless its metric is by namespace.
var harmlessLabels = []string{"cause", "dir", "follower", "key", "limit", "log", "op", "outcome", "role", "store", "version"}

// Environment returns the answer to envi.
func (r *Reporter) Environment() string { return r.envi(nil) }

// WriteProcessMetrics writes the metrics of the process, which need nothing from the replica.
func WriteProcessMetrics(w io.Writer) error {
	return writeRedacted(w, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
}

// WriteRedactedMetrics writes the other metrics, with a number in place of each znode's name and each certificate's.
func (r *Reporter) WriteRedactedMetrics(w io.Writer) error { return writeRedacted(w, unfiltered{r}) }

type unfiltered struct{ *Reporter }

func (unfiltered) Describe(chan<- *prometheus.Desc) {}

func (u unfiltered) Collect(out chan<- prometheus.Metric) {
	collector{Reporter: u.Reporter}.collectCertificates(out)
	send(out, u.collect(u.Status(), u.Replica.Inspector().Quotas()))
}

func writeRedacted(w io.Writer, sources ...prometheus.Collector) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(sources...)
	families, err := registry.Gather()
	if err != nil {
		return errors.New("the metrics cannot be gathered; /metrics says why") // The error would quote the labels.
	}
	numbers := map[string]int{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			for _, label := range m.GetLabel() {
				if slices.Contains(harmlessLabels, label.GetName()) && !strings.HasSuffix(family.GetName(), "_per_namespace") {
					continue
				}
				if numbers[label.GetValue()] == 0 {
					numbers[label.GetValue()] = len(numbers) + 1
				}
				label.Value = new(fmt.Sprint("name-", numbers[label.GetValue()]))
			}
		}
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}
