package config

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestWatchesAreBoundedByTheMemory(t *testing.T) {
	machine, err := memlimit.FromSystem()
	if err != nil {
		t.Fatal(err)
	}
	watches := func() int {
		c, err := Load(nil, func(string) string { return "" })
		if err != nil {
			t.Fatal(err)
		}
		return c.Limits.Watches
	}
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	if got := watches(); got < 1 || uint64(got) > machine>>10 {
		t.Errorf("with no memory limit, %d bytes allow %d watches", machine, got)
	}
	debug.SetMemoryLimit(100 << 20)
	if got := watches(); got != 100<<10 {
		t.Errorf("a limit of 100 MiB allows %d watches", got)
	}
}
