package main

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
)

// usage is what the running servers have taken together.
type usage struct {
	cpu            float64 // seconds
	resident, peak int
	written        int // The bytes that the kernel has sent, or will send, to the disk for them.
}

func (c *cluster) usage() (u usage, err error) {
	for _, s := range c.servers {
		if !s.Running() {
			continue
		}
		proc, err := procfs.NewProc(s.Pid())
		if err != nil {
			return u, err
		}
		stat, err1 := proc.Stat()
		status, err2 := proc.NewStatus()
		io, err3 := proc.IO()
		if err := errors.Join(err1, err2, err3); err != nil {
			return u, err
		}
		u = usage{u.cpu + stat.CPUTime(), u.resident + int(status.VmRSS), u.peak + int(status.VmHWM), u.written + int(io.WriteBytes)}
	}
	if u.resident == 0 {
		return u, errors.New("no server runs")
	}
	return u, nil
}

// rest waits until the servers have finished what earlier writes began, such as a snapshot or a collection.
func (c *cluster) rest() error {
	const step, idle = 300 * time.Millisecond, 0.1
	before, err := c.usage()
	for began := time.Now(); err == nil && time.Since(began) < patience; {
		time.Sleep(step)
		var now usage
		if now, err = c.usage(); err == nil && now.cpu-before.cpu < idle*step.Seconds() {
			return nil
		}
		before = now
	}
	return cmp.Or(err, fmt.Errorf("the servers are still busy after %v", patience))
}

// A cost is the resources that some work took.
type cost struct {
	elapsed       time.Duration
	before, after usage
}

// meter runs the measured part of a row. With -profile, the part's name goes into the name of the profile.
func (c *cluster) meter(part string, work func() error) (k cost, err error) {
	if err = c.restartProfiles(); err != nil {
		return k, err
	}
	if k.before, err = c.usage(); err != nil {
		return k, err
	}
	began := time.Now()
	if err = work(); err != nil {
		return k, err
	}
	k.elapsed = time.Since(began)
	if k.after, err = c.usage(); err != nil {
		return k, err
	}
	return k, c.saveProfiles(part)
}

func (k cost) cpuEach(ops int) float64 { return (k.after.cpu - k.before.cpu) * 1e6 / float64(ops) }

func (k cost) rate(name string, ops int) figure {
	return figure{name: name, value: float64(ops) / k.elapsed.Seconds(), unit: perSecond, cpu: k.cpuEach(ops)}
}

func (k cost) timeEach(name string, ops int) figure {
	f := microsEach(name, k.elapsed, ops)
	f.cpu = k.cpuEach(ops)
	return f
}

func (k cost) grown() int { return k.after.resident - k.before.resident }

// liveHeap is the size of a JVM's objects after the full collection that a class histogram begins with.
func liveHeap(pid int) (int, error) {
	out, err := exec.Command("jcmd", strconv.Itoa(pid), "GC.class_histogram").CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("jcmd: %w: %.200s", err, out)
	}
	total := regexp.MustCompile(`(?m)^Total +\d+ +(\d+)$`).FindSubmatch(out)
	if total == nil {
		return 0, fmt.Errorf("jcmd gives no total: %.200s", out)
	}
	return strconv.Atoi(string(total[1]))
}

// quantile returns the smallest time that the given number of thousandths of the times do not exceed.
func quantile(times []time.Duration, thousandths int) time.Duration {
	rank := (len(times)*thousandths + 999) / 1000
	return at(slices.Sorted(slices.Values(times)), max(rank-1, 0))
}

func median(times []time.Duration) time.Duration { return quantile(times, 500) }
