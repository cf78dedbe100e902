package main

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// describe prints what the figures depend on.
func describe(out io.Writer, o options) error {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	model, err1 := cpuModel(proc)
	memory, err2 := proc.Meminfo()
	load, err3 := proc.LoadAvg()
	kernel, err4 := firstLine("uname", "-sr")
	files, err5 := firstLine("findmnt", "--noheadings", "--output", "FSTYPE", "--target", o.dir)
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return err
	}
	fmt.Fprintf(out, "- %d cores of %s, shared with the generator; %.0f GiB; %s on %s; %s. Load average at the start: %.2f.\n",
		runtime.NumCPU(), model, float64(*memory.MemTotalBytes)/(1<<30), kernel, runtime.GOARCH, files, load.Load1)

	if o.runs(harness.ZabKeeper) {
		version, err := harness.Command("", "--version")
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "- %s\n", strings.Join(strings.Fields(version), " "))
	}
	if o.runs(harness.Apache39) {
		argv, err := harness.Java("", "org.apache.zookeeper.version.VersionInfoMain")
		if err != nil {
			return err
		}
		apache, err1 := firstLine(argv...)
		java, err2 := firstLine(argv[0], "--version")
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		fmt.Fprintf(out, "- %s; %s; %s\n", apache, java, strings.Join(jvmOptions, " "))
	}
	fmt.Fprintf(out, "- Workloads are measured for at least %v, and a JVM is warmed for %v. 16x64 is 16 connections with 64 requests in flight on each. "+
		"CPU is the time of all servers for one operation.\n", o.duration, o.warmUp)
	if o.rounds > 1 {
		fmt.Fprintf(out, "- Each figure is the median of %d rounds. After a ratio comes the range of the rounds' own ratios.\n", o.rounds)
	}
	if o.singly || o.vary || o.shuffle {
		fmt.Fprintf(out, "- A write call for each request: %v. Values of varying length: %v. Creation in random order: %v.\n", o.singly, o.vary, o.shuffle)
	}
	if o.shrink > 1 {
		fmt.Fprintf(out, "- **A trial**: sizes are divided by %d.\n", o.shrink)
	}
	if o.profiles != "" {
		fmt.Fprintln(out, "- **A trial**: ZabKeeper is built from this directory's source, and runs under a profiler.")
	}
	return nil
}

func firstLine(argv ...string) (string, error) {
	out, err := exec.Command(argv[0], argv[1:]...).Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(argv, " "), err)
	}
	line, _, _ := strings.Cut(string(out), "\n")
	return line, nil
}
