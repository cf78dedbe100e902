// Package monitoring shows that the built binary reports its state correctly. It compares the four-letter words and
// the admin commands with Apache's, has a real Prometheus evaluate the metrics, alerts and dashboard, and drives the
// status page in headless Chromium. The tests are behind the build tag conformance.
package monitoring
