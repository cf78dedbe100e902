// Command steady shows that hard work deposes no leader. It runs three ZabKeeper processes with the usual timers under
// all the pipelined load that they can take, on a tree so large that a snapshot is nearly always being written. Now and
// then it pauses a member, and ends a session that has very many ephemerals. It fails if there is any election.
//
// Run it from the root of the repository:
//
//	make steady STEADYTIME=1h
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

type options struct {
	time, pause, pauseEvery, closeEvery, reportEvery time.Duration
	znodes, ephemerals                               int

	enough func(*trial) bool // If it is not nil, it is asked after each report whether to end early.
}

func main() {
	var o options
	flag.DurationVar(&o.time, "time", 10*time.Minute, "how long the load lasts, once the tree is built")
	flag.IntVar(&o.znodes, "znodes", 1_000_000, "the size of the tree")
	flag.DurationVar(&o.pause, "pause", 100*time.Millisecond, "for how long SIGSTOP holds a member")
	flag.DurationVar(&o.pauseEvery, "pause-every", 5*time.Second, "the time between pauses, which go round the members")
	flag.IntVar(&o.ephemerals, "ephemerals", 100_000, "how many ephemerals a session has when it is closed")
	flag.DurationVar(&o.closeEvery, "close-every", 20*time.Second, "the time from the end of such a session to the next one's start")
	flag.DurationVar(&o.reportEvery, "report-every", time.Minute, "the time between two lines of progress")
	flag.Parse()
	if err := runInTempDir(o); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runInTempDir(o options) error {
	dir, err := os.MkdirTemp("", "steady-")
	if err != nil {
		return err
	}
	fmt.Println("The members' files are in", dir)
	if err := useCopyOfBinary(dir); err != nil {
		return err
	}
	if err := run(o, dir, os.Stdout); err != nil {
		return fmt.Errorf("%w\nThe members' logs and data are kept in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

// useCopyOfBinary leaves the checkout free for other builds during a long run, and keeps the binary with a failure's files.
func useCopyOfBinary(dir string) error {
	original, err := harness.Binary()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(original)
	if err != nil {
		return err
	}
	copied := filepath.Join(dir, "zabkeeper")
	return errors.Join(os.WriteFile(copied, program, 0o755), os.Setenv(harness.BinaryVariable, copied))
}

func run(o options, dir string, out io.Writer) error {
	// Left to itself, a member would take few snapshots of so large a tree.
	e, err := harness.NewEnsemble(dir, 3, harness.Config{Settings: []string{"snapCount=100000"}})
	if err != nil {
		return err
	}
	defer e.Close()
	if err := e.Start(harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper); err != nil {
		return err
	}
	t, err := newTrial(o, e, out)
	if err != nil {
		return err
	}
	if err := t.buildTree(); err != nil {
		return err
	}
	if err := t.runLoad(); err != nil {
		return err
	}
	if t.elections > 0 {
		return fmt.Errorf("FAIL: the epoch changed %d times in %v", t.elections, o.time)
	}
	_, err = fmt.Fprintf(out, "PASS: no election in %v\n", o.time)
	return err
}
