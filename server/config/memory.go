package config

import (
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// memory returns the least of Go's memory limit, the cgroup's limit and the machine's memory.
func memory() uint64 {
	least := uint64(debug.SetMemoryLimit(-1))
	for _, limit := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if bytes, err := limit(); err == nil { // Not every process is in a cgroup with a limit.
			least = min(least, bytes)
		}
	}
	return least
}
