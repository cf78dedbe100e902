package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const (
	// releaseLimit is how long memory may take to go back to the system.
	releaseLimit = time.Minute
	// memoryLimit is the limit for a tree of largeZnodes. It is about twice their bare data, and what the server
	// takes at its peak without a limit.
	memoryLimit = 300 << 20
)

// settle starts the servers and lets them come to rest.
func (c *cluster) settle() (usage, error) {
	if err := c.serve(); err != nil {
		return usage{}, err
	}
	time.Sleep(time.Second)
	return c.usage()
}

func measureEmptyMemory(c *cluster) ([]figure, error) {
	u, err := c.settle()
	return []figure{mebibytes("resident memory, empty", u.resident)}, err
}

func measureLargeMemory(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	if err := c.serve(); err != nil {
		return nil, err
	}
	k, err := c.meter("", func() error { return c.grow(large, n) })
	if err != nil {
		return nil, err
	}
	return c.memoryFigures(sprintf("just after creating %d znodes", n), n, k.after)
}

// measureOverwritten writes each znode once, in random order. The rows that follow it find a tree that has been in use.
func measureOverwritten(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	if err := c.grow(large, n); err != nil {
		return nil, err
	}
	w, values := sweep(nil, n).shuffled(), c.overLarge(writing, n).plan
	order := w.plan
	w.plan = func(conn, i int) (*form, int) {
		set, _ := values(conn, i)
		_, znode := order(conn, i)
		return set, znode
	}
	k, err := c.meter("", func() error { return w.complete(c.addrs()) })
	if err != nil {
		return nil, err
	}
	return c.memoryFigures("just after overwriting each", n, k.after)
}

func (c *cluster) memoryFigures(when string, n int, u usage) (figures []figure, err error) {
	counted := u.resident
	if c.kind != harness.ZabKeeper {
		counted, err = liveHeap(c.servers[0].Pid())
	}
	return []figure{
		mebibytes(when+": Apache's live heap, ZabKeeper's resident memory", counted),
		mebibytes("resident memory of both then", u.resident),
		mebibytes("peak resident memory until then", u.peak),
	}, errors.Join(err, holds(c.addrs()[0], n))
}

// measureDelete deletes a tree. Then it waits, with the server idle, until three quarters of the tree's memory have
// gone back to the system.
func measureDelete(c *cluster) ([]figure, error) {
	n := c.sized(largeZnodes)
	empty, err := c.settle()
	if err != nil {
		return nil, err
	}
	if err := c.grow(large, n); err != nil {
		return nil, err
	}
	k, err := c.meter("", func() error { return sweep(large.delete(), n).complete(c.addrs()) })
	if err != nil {
		return nil, err
	}
	now, began := k.after, time.Now()
	waited, limit := time.Duration(0), releaseLimit/time.Duration(c.shrink)
	target := empty.resident + (k.before.resident-empty.resident)/4
	for ; now.resident > target && waited < limit; waited = time.Since(began) {
		time.Sleep(100 * time.Millisecond)
		if now, err = c.usage(); err != nil {
			return nil, err
		}
	}
	fall := seconds("from the last delete until three quarters of the tree's memory are back", waited)
	if now.resident > target {
		fall.value, fall.text = math.Inf(1), fmt.Sprint("not within ", limit)
	}
	return []figure{
		fall,
		mebibytes("resident memory, empty", empty.resident),
		mebibytes(sprintf("before deleting %d znodes", n), k.before.resident),
		mebibytes("just after", k.after.resident),
		mebibytes("at the end of the wait", now.resident),
	}, nil
}

// limit returns the memory limit. Even in a shrunken run it leaves enough for the server itself.
func (c *cluster) limit() int { return max(c.shrunk(memoryLimit), 128<<20) }

func measureInCgroup(c *cluster) (figures []figure, err error) {
	const name = "in a cgroup"
	if c.cgroup == "" {
		return []figure{remark("peak resident memory "+name, "not measured: needs -cgroup")}, nil
	}
	dir, err := os.MkdirTemp(c.cgroup, "bench")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.reset(), os.Remove(dir)) }()
	if err := limitCgroup(dir, c.limit()); err != nil {
		return nil, err
	}
	return c.withinLimit(name, joining(dir)...)
}

// limitCgroup sets a cgroup's memory limit, in version 1 or 2 of cgroups.
func limitCgroup(dir string, bytes int) error {
	for _, name := range []string{"memory.max", "memory.limit_in_bytes"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return os.WriteFile(filepath.Join(dir, name), []byte(strconv.Itoa(bytes)), 0)
		}
	}
	return fmt.Errorf("%s is no cgroup with the memory controller", dir)
}

// joining returns a wrapper for Launch that runs the server in a cgroup.
func joining(dir string) []string {
	return []string{"sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(dir, "cgroup.procs")}
}

// measureWithGoLimit gives the garbage collector the limit that the server would derive from a cgroup's limit. The
// kernel does not enforce it.
func measureWithGoLimit(c *cluster) ([]figure, error) {
	return c.withinLimit("with GOMEMLIMIT at 90% and no cgroup", "env", fmt.Sprint("GOMEMLIMIT=", c.limit()/10*9))
}

// measureWithoutLimit shows that the server takes more memory when there is no limit.
func measureWithoutLimit(c *cluster) ([]figure, error) { return c.withinLimit("not told of it") }

// withinLimit creates the large tree and writes all over it at full speed, through whole snapshot cycles.
func (c *cluster) withinLimit(how string, wrapper ...string) ([]figure, error) {
	n := c.sized(largeZnodes)
	if _, err := c.start(c.servers, wrapper...); err != nil {
		return nil, err
	}
	k, err := c.writeCycles(n, 2*c.duration)
	return []figure{
		{name: sprintf("peak resident memory, of a limit of %d MiB, %s", c.limit()>>20, how), value: 100 * float64(k.after.peak) / float64(c.limit()), unit: "%"},
		k.rate(sprintf("setData on %d znodes meanwhile", n), k.writes),
	}, err
}
