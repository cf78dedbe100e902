// Command bench measures Apache ZooKeeper 3.9 and ZabKeeper in turn, on the
// same zoo.cfg with fsync on, and prints both figures, their ratio and the goal
// as Markdown. With -scale it measures ZabKeeper at one size and at ten times
// that. It needs Linux. Run it with `make bench` or `make scale`, and pass flags
// in BENCHFLAGS.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

type options struct {
	warmUp, duration time.Duration
	filter           *regexp.Regexp
	only             string
	shrink, rounds   int
	scale, list      bool
	clickHouseZnodes int

	singly, vary, shuffle bool // Each drops a habit of the generator.

	dir, profiles, cgroup string
}

func main() {
	o := options{filter: regexp.MustCompile("")}
	flag.BoolVar(&o.scale, "scale", false, "run the rows about scaling, in place of the comparison")
	flag.BoolVar(&o.list, "list", false, "print the names of the rows, and run none")
	flag.TextVar(o.filter, "run", o.filter, "run only the rows whose name matches this `regexp`")
	flag.StringVar(&o.only, "only", "", "run only this `server`: zabkeeper or apache")
	flag.IntVar(&o.shrink, "shrink", 1, "for a trial, divide the numbers of znodes, sessions, watches and repeats by `n`")
	flag.IntVar(&o.rounds, "rounds", 1, "give each side `n` turns, and print the median figures with the range of the rounds' ratios")
	flag.DurationVar(&o.duration, "duration", 4*time.Second, "the least time for which a workload is measured")
	flag.DurationVar(&o.warmUp, "warmup", 18*time.Second, "how long a new JVM runs under load before its first row; three get twice that, and each row adds a sixth")
	flag.IntVar(&o.clickHouseZnodes, "znodes", 5_000_000, "the `number` of znodes in the rows clickHouse/ of -scale")
	flag.BoolVar(&o.singly, "singly", false, "in the rates, send each request with a write call of its own")
	flag.BoolVar(&o.vary, "vary", false, "write values of 50 to 150 bytes to the large tree, in place of the 100 that a znode has already")
	flag.BoolVar(&o.shuffle, "shuffle", false, "create znodes in random order")
	flag.StringVar(&o.dir, "dir", ".cache", "the `directory` for the servers' data; it should be on a real disk")
	flag.StringVar(&o.profiles, "profile", "", "build ZabKeeper with a profiler, and write each row's profiles to this `directory`")
	flag.StringVar(&o.cgroup, "cgroup", "", "the `directory` of a cgroup with the memory controller, in which limit/cgroup may make one of its own")
	flag.Parse()
	if err := run(o, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, out io.Writer) error {
	o.only = strings.ToLower(o.only)
	groups := comparison()
	if o.scale {
		groups = scaling()
	}
	groups = choose(groups, o.filter)
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; -h lists the flags", flag.Arg(0))
	case len(groups) == 0:
		return fmt.Errorf("no row matches %q; -list names them", o.filter)
	case o.duration <= 0 || o.shrink <= 0 || o.rounds <= 0 || o.clickHouseZnodes <= 0:
		return errors.New("-duration, -shrink, -rounds and -znodes must be above 0")
	case o.only != "" && o.only != "zabkeeper" && o.only != "apache":
		return fmt.Errorf("-only takes zabkeeper or apache, not %q", o.only)
	}
	if o.list {
		for _, g := range groups {
			for _, r := range g.rows {
				fmt.Fprintln(out, r.name)
			}
		}
		return nil
	}

	began := time.Now()
	if err := describe(out, o); err != nil {
		return err
	}
	var err error
	if o.dir, err = os.MkdirTemp(o.dir, "bench"); err != nil {
		return err
	}
	var removing sync.Mutex
	defer func() { removing.Lock(); _ = os.RemoveAll(o.dir) }()
	go removeOnInterrupt(o.dir, &removing)

	// If a group fails, the other groups still run and print their figures.
	var failures []error
	t := table{out: out}
	for _, g := range groups {
		results, err := g.run(o)
		t.print(g, results)
		failures = append(failures, err)
	}
	fmt.Fprintf(out, "\n%d of %d goals were met. The run took %v.\n", t.met, t.judged, time.Since(began).Round(time.Second))
	return errors.Join(failures...)
}

// removeOnInterrupt keeps a run that is cut short from leaving gigabytes behind. The servers die with this process.
func removeOnInterrupt(dir string, removing *sync.Mutex) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	<-signals
	removing.Lock() // The run will now fail, and must not end the process before the files are removed.
	// Once the directory has another name, no server can add to it.
	gone := dir + ".gone"
	fmt.Fprintln(os.Stderr, "bench:", errors.Join(errors.New("interrupted"), os.Rename(dir, gone), os.RemoveAll(gone)))
	os.Exit(1)
}
