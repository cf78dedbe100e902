//go:build apps

// Package kubernetes runs the image and the chart on the cluster of package kube.
package kubernetes

import (
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/imagetest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/kube"
)

// sharedCluster starts the cluster for the first test that needs it.
var sharedCluster = sync.OnceValues(func() (*kube.Cluster, error) { return kube.Start(imagetest.Archive()) })

// A machine that cannot have a cluster fails the tests that need one, and still runs those that only render the chart.
func TestMain(m *testing.M) {
	if err := kube.Isolate(); err != nil {
		sharedCluster = func() (*kube.Cluster, error) { return nil, err }
	}
	m.Run()
}

func newNamespace(t *testing.T) *kube.Namespace {
	t.Helper()
	cluster, err := sharedCluster()
	harness.Check(t, err)
	return cluster.Namespace(t)
}
