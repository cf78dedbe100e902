// Command bench measures Apache ZooKeeper 3.9 and ZabKeeper in turn, on the
// same zoo.cfg with fsync on, and prints both figures and their ratio. It reads
// memory and CPU time from /proc. Run it with `make bench`, and pass flags in
// BENCHFLAGS. With three servers, the connections are spread evenly over them
// and the CPU time is that of all three.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A benchmark is one entry of the table: it gets servers with no data, none of them started.
type benchmark struct {
	name    string
	servers int
	measure func(*cluster, options) ([]figure, error)
}

var (
	reading  = workload{conns: 16, inFlight: 64, reads: 1, nodes: 256, size: 100}
	writing  = workload{conns: 16, inFlight: 64, writes: 1, nodes: 256, size: 100}
	mixed    = workload{conns: 16, inFlight: 64, reads: 9, writes: 1, nodes: 256, size: 100}
	lockstep = workload{conns: 64, inFlight: 1, reads: 2, writes: 1, nodes: 256, size: 100}
)

var benchmarks = []benchmark{
	{"standalone: empty", 1, measureEmpty},
	{"standalone: getData 16x64", 1, reading.measure},
	{"standalone: setData 16x64", 1, writing.measure},
	{"standalone: 9 reads to a write 16x64", 1, mixed.measure},
	{"standalone: 2 reads to a write 64x1", 1, lockstep.measure},
	{"three: getData 16x64", 3, reading.measure},
	{"three: setData 16x64", 3, writing.measure},
	{"three: 9 reads to a write 16x64", 3, mixed.measure},
	{"three: 2 reads to a write 64x1", 3, lockstep.measure},
	{"three: failover", 3, measureFailover},
}

type options struct {
	warmUp, duration time.Duration
	filter           *regexp.Regexp
	dir              string
}

// warmUpFor is how long a load runs unmeasured. Only a JVM has code to compile meanwhile.
func (o options) warmUpFor(kind harness.Kind) time.Duration {
	if kind == harness.ZabKeeper {
		return min(o.warmUp, 2*time.Second)
	}
	return o.warmUp
}

// figure is one measured number. Less is better unless it is a rate.
type figure struct {
	name   string
	value  float64
	format string
	rate   bool
}

func main() {
	o := options{filter: regexp.MustCompile("")}
	flag.DurationVar(&o.duration, "duration", 8*time.Second, "how long each workload is measured")
	flag.DurationVar(&o.warmUp, "warmup", 15*time.Second, "how long each workload runs before that on Apache; ZabKeeper gets at most 2s")
	flag.TextVar(o.filter, "run", o.filter, "run only the benchmarks whose name matches this `regexp`, such as standalone, three, setData or failover")
	flag.StringVar(&o.dir, "dir", ".cache", "where the servers keep their data; it should be on a real disk")
	flag.Parse()
	if err := run(o, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, out io.Writer) error {
	chosen := slices.DeleteFunc(slices.Clone(benchmarks), func(b benchmark) bool { return !o.filter.MatchString(b.name) })
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; -h lists the flags", flag.Arg(0))
	case len(chosen) == 0:
		return fmt.Errorf("no benchmark matches %q", o.filter)
	case o.duration <= 0:
		return errors.New("-duration must be above 0")
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%s/%s, %d cores shared with the load generator. 16x64 is 16 connections with 64 requests in flight.\n\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	fmt.Fprintln(table, "Benchmark\tFigure\tApache 3.9\tZabKeeper\tTimes better")
	for _, b := range chosen {
		apache, zabkeeper, err := b.compare(o)
		if err != nil {
			return errors.Join(fmt.Errorf("%s: %w", b.name, err), table.Flush())
		}
		for i, a := range apache {
			z := zabkeeper[i]
			ratio := a.value / z.value
			if a.rate {
				ratio = 1 / ratio
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.2f\n", b.name, a.name, fmt.Sprintf(a.format, a.value), fmt.Sprintf(z.format, z.value), ratio)
		}
	}
	return table.Flush()
}

func (b benchmark) compare(o options) (apache, zabkeeper []figure, err error) {
	c, err := newCluster(o.dir, b.servers)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	turn := func(kind harness.Kind) ([]figure, error) {
		fmt.Fprintf(os.Stderr, "%s: %s\n", b.name, kind)
		if err := c.reset(kind); err != nil {
			return nil, err
		}
		return b.measure(c, o)
	}
	if apache, err = turn(harness.Apache39); err == nil {
		zabkeeper, err = turn(harness.ZabKeeper)
	}
	return apache, zabkeeper, err
}
