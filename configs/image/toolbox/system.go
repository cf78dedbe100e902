package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"mvdan.cc/sh/v3/interp"
)

// become replaces this process with a program.
func become(argv []string) error {
	if len(argv) == 0 {
		return errors.New("give a command")
	}
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	return &os.PathError{Op: "exec", Path: program, Err: syscall.Exec(program, argv, os.Environ())}
}

func env(args []string) error {
	for ; len(args) > 0; args = args[1:] {
		name, value, isPair := strings.Cut(args[0], "=")
		if !isPair {
			return become(args)
		}
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	fmt.Println(strings.Join(os.Environ(), "\n"))
	return nil
}

// parseTime reads a time such as 5, 0.1, 2m or infinity.
func parseTime(text string) (time.Duration, error) {
	if text == "infinity" {
		return math.MaxInt64, nil
	} else if n, err := strconv.ParseFloat(text, 64); err == nil {
		return seconds(n), nil
	}
	return time.ParseDuration(text)
}

func sleep(args []string) error {
	if len(args) != 1 {
		return errors.New("give one time")
	}
	length, err := parseTime(args[0])
	time.Sleep(length)
	return err
}

// timeout ends with 124 if the command takes too long, and otherwise with the command's status.
func timeout(args []string) error {
	if len(args) < 2 {
		return errors.New("give a time and a command")
	}
	limit, err := parseTime(args[0])
	if err != nil {
		return err
	} else if limit == 0 {
		return become(args[1:])
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[1], args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// The whole group is stopped, or a shell would leave its children behind at each failed check.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	err = cmd.Run()
	if err != nil && ctx.Err() != nil {
		return interp.ExitStatus(124)
	} else if ended, ok := errors.AsType[*exec.ExitError](err); ok {
		return interp.ExitStatus(ended.ExitCode())
	}
	return err
}

func hostname(args []string) error {
	flags := newFlags("hostname")
	short := flags.BoolP("short", "s", false, "leave out the domain")
	if err := flags.Parse(args); err != nil || flags.NArg() > 0 {
		return errors.New("the name cannot be set")
	}
	name, err := os.Hostname()
	if *short {
		name, _, _ = strings.Cut(name, ".")
	}
	fmt.Println(name)
	return err
}

func dirname(args []string) error {
	if len(args) != 1 {
		return errors.New("give one path")
	}
	fmt.Println(path.Dir(path.Clean(args[0])))
	return nil
}

// date always prints UTC, since the image has no time zones.
func date(args []string) error {
	flags := newFlags("date")
	flags.BoolP("utc", "u", false, "has no effect")
	reference := flags.StringP("reference", "r", "", "print the time at which this file was changed")
	if err := flags.Parse(args); err != nil || flags.NArg() > 1 || flags.NArg() == 1 && !strings.HasPrefix(flags.Arg(0), "+") {
		return errors.New("give at most a +FORMAT")
	}
	t := time.Now().UTC()
	if *reference != "" {
		info, err := os.Stat(*reference)
		if err != nil {
			return err
		}
		t = info.ModTime().UTC()
	}
	text := t.Format(time.UnixDate)
	if flags.NArg() == 1 {
		text = strings.NewReplacer("%F", t.Format(time.DateOnly), "%T", t.Format(time.TimeOnly), "%s", fmt.Sprint(t.Unix()),
			"%Y", t.Format("2006"), "%m", t.Format("01"), "%d", t.Format("02"),
			"%H", t.Format("15"), "%M", t.Format("04"), "%S", t.Format("05")).Replace(flags.Arg(0)[1:])
	}
	if strings.Contains(text, "%") {
		return errors.New("a format may have only %F %T %s %Y %m %d %H %M and %S")
	}
	fmt.Println(text)
	return nil
}
