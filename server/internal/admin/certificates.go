package admin

import (
	"crypto/x509"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zabkeeper/zabkeeper/server/internal/keystore"
)

// collectCertificates reports when each certificate expires. This metric is not a metrics.Metric,
// because it has three labels and a Metric has at most one.
func (c collector) collectCertificates(out chan<- prometheus.Metric) {
	desc := prometheus.NewDesc("zabkeeper_certificate_expiry_seconds", "Time left on a certificate in use; negative once it has expired.",
		[]string{"store", "subject", "serial"}, nil)
	left := map[[3]string]time.Duration{} // A map, because a store may hold the same certificate twice.
	add := func(store string, all []*x509.Certificate) {
		for _, cert := range all {
			left[[3]string{store, keystore.Subject(cert), cert.SerialNumber.Text(16)}] = time.Until(cert.NotAfter)
		}
	}
	for prefix, stores := range c.Stores {
		if stores != nil {
			own, trusted := stores.Certificates()
			add(prefix+"keyStore", own)
			add(prefix+"trustStore", trusted)
		}
	}
	for labels, d := range left {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, d.Seconds(), labels[:]...)
	}
}
