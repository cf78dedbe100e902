package config

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestWatchesAreBoundedByTheMemory(t *testing.T) {
	machine, err := memlimit.FromSystem()
	must(t, err)
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	if got := parse(t, minimal).Limits.Watches; got < 1 || uint64(got) > machine>>10 {
		t.Errorf("with no memory limit, %d bytes allow %d watches", machine, got)
	}
	debug.SetMemoryLimit(100 << 20)
	if got := parse(t, minimal).Limits.Watches; got != 100<<10 {
		t.Errorf("a limit of 100 MiB allows %d watches", got)
	}
}
