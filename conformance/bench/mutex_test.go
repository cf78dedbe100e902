package main

import (
	"maps"
	"testing"
	"time"
)

func TestLockWaitsAreSummedByHolder(t *testing.T) {
	waits, err := lockWaits(`--- mutex:
cycles/second=1000
sampling period=1
2000 7 @ 0x1 0x2 0x3
#	0x1	sync.(*Mutex).Unlock+0x1	mutex.go:1
#	0x2	example.org/watch.(*Table).Add+0x2	table.go:2
#	0x3	example.org/cnxn.read+0x3	read.go:3

9000 1 @ 0x4 0x3
#	0x4	runtime.unlock+0x4	lock.go:4
#	0x3	example.org/cnxn.read+0x3	read.go:3

500 1 @ 0x5 0x2
#	0x5	sync.(*RWMutex).Unlock+0x1	rwmutex.go:1
#	0x2	example.org/watch.(*Table).Add+0x9	table.go:9
`)
	if want := map[string]time.Duration{"watch.(*Table).Add": 2500 * time.Millisecond}; err != nil || !maps.Equal(waits, want) {
		t.Errorf("got %v, error %v", waits, err)
	}
	if _, err := lockWaits("404 page not found"); err == nil {
		t.Error("any text passes for a profile without waits")
	}
}
