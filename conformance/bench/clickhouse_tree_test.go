package main

import (
	"math"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func TestClickHouseTreeHasItsLengths(t *testing.T) {
	const samples = 20_000
	for _, znodes := range []int{1e6, 1e8} {
		tr, paths, values := newClickHouseTree(znodes), 0.0, 0.0
		for i := range samples {
			znode := scatter(0, i, znodes)
			paths, values = paths+float64(len(tr.appendPath(nil, znode))-4), values+float64(len(tr.appendValue(nil, znode))-4)
		}
		if paths, values = paths/samples, values/samples; math.Abs(paths-115) > 1 || math.Abs(values-46) > 1 {
			t.Errorf("%d znodes have paths of %.1f bytes and values of %.1f", znodes, paths, values)
		}
	}
}

func TestClickHouseTreeCanBeCreated(t *testing.T) {
	addr, tr := servertest.Start(t).Addr(), newClickHouseTree(601)
	harness.Check(t, tr.create(addr))
	harness.Check(t, tr.check(addr))
	if newClickHouseTree(602).check(addr) == nil {
		t.Error("the tree passes for a larger one")
	}
}
