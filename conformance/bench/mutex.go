package main

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// threads is the number of cores that the server is told it has. With fewer real cores, the kernel preempts threads
// that hold a lock, which makes a widely shared lock stand out even more.
const threads = 8

// measureContention takes a mutex profile under each kind of read.
func measureContention(c *cluster) ([]figure, error) {
	restore, err := c.useProfiler()
	if err != nil {
		return nil, err
	}
	defer restore()
	if _, err := c.start(c.servers, "env", fmt.Sprint("GOMAXPROCS=", threads)); err != nil {
		return nil, err
	}
	listings, err := c.listings()
	if err != nil {
		return nil, err
	}
	var shares, locks []figure
	for _, read := range []struct {
		name string
		workload
	}{
		{"getData", repeat(hot.get(false))}, {"getChildren", listings}, {"setting and removing watches", rewatching()},
		{"getData beside one writer", besideAWriter()}, // Only a writer makes readers wait for the tree's lock.
	} {
		waits, err := c.contention(read.name, read.workload)
		if err != nil {
			return nil, err
		}
		var total time.Duration
		worst := "none"
		for _, site := range slices.Sorted(maps.Keys(waits)) {
			total += waits[site]
			if waits[site] > waits[worst] {
				worst = site
			}
		}
		shares = append(shares, figure{
			name:  fmt.Sprintf("%s on %d threads: the connections' time spent waiting for locks", read.name, threads),
			value: 100 * total.Seconds() / c.duration.Seconds() / float64(read.conns), unit: "%",
		})
		locks = append(locks, remark(read.name+": the holder most waited for", "%s", worst))
	}
	return append(shares, locks...), nil
}

// rewatching sets watches and removes each again, because setting a watch that already exists costs almost nothing.
func rewatching() workload {
	turns := [2]*form{hot.get(true), newForm(wire.Req(wire.OpRemoveWatches, hot.path, int32(wire.WatchData)))}
	return workload{conns: 16, inFlight: 64, plan: func(conn, i int) (*form, int) { return turns[i%2], scatter(conn, i/2, hotZnodes) }}
}

func besideAWriter() workload {
	get, set := hot.get(false), hot.set()
	return workload{conns: 16, inFlight: 64, plan: func(conn, i int) (*form, int) {
		if conn == 0 {
			return set, scatter(conn, i, hotZnodes)
		}
		return get, scatter(conn, i, hotZnodes)
	}}
}

// contention returns what the mutex profile gains while the workload runs.
func (c *cluster) contention(name string, w workload) (map[string]time.Duration, error) {
	l, err := w.start(c.addrs())
	if err != nil {
		return nil, err
	}
	defer l.stop()
	var before, after map[string]time.Duration
	read := func() (map[string]time.Duration, error) {
		text, err := fetchProfile(c.servers[0], "mutex.txt")
		if err != nil {
			return nil, err
		}
		return lockWaits(string(text))
	}
	_, err = c.meter(strings.ReplaceAll(name, " ", "-"), func() (err error) {
		if before, err = read(); err != nil {
			return err
		}
		if err = l.wait(c.duration); err != nil {
			return err
		}
		after, err = read()
		return err
	})
	if err == nil && l.answered() == 0 {
		err = fmt.Errorf("no reply in %v", c.duration)
	}
	for site := range after {
		after[site] -= before[site]
	}
	return after, err
}

// lockWaits sums a mutex profile in text form by the function that released the lock. It leaves out the runtime's own locks.
func lockWaits(profile string) (map[string]time.Duration, error) {
	waits := map[string]time.Duration{}
	var perSecond, cycles float64
	var inSync bool
	for line := range strings.Lines(profile) {
		var err error
		fields := strings.Fields(line)
		rate, isRate := strings.CutPrefix(at(fields, 0), "cycles/second=")
		switch {
		case isRate:
			perSecond, err = strconv.ParseFloat(rate, 64)
		case at(fields, 2) == "@":
			cycles, err = strconv.ParseFloat(fields[0], 64)
			inSync = false
		case at(fields, 0) == "#" && cycles > 0:
			function, _, _ := strings.Cut(path.Base(at(fields, 2)), "+")
			if strings.HasPrefix(function, "sync.") {
				inSync = true
			} else if inSync {
				waits[function] += time.Duration(cycles / perSecond * float64(time.Second))
				cycles = 0
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if perSecond == 0 {
		return nil, errors.New("not a mutex profile")
	}
	return waits, nil
}
