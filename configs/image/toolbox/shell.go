package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/term"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// shell is both sh and bash: `sh [OPTION...] [-c COMMANDS [NAME] | FILE] [ARG...]`.
func shell(args []string) error {
	options, inline, args := shellOptions(args)
	name, script := os.Args[0], io.Reader(os.Stdin)
	switch {
	case inline && len(args) == 0:
		return errors.New("-c needs the commands to run")
	case inline:
		if script, args = strings.NewReader(args[0]), args[1:]; len(args) > 0 {
			name, args = args[0], args[1:]
		}
	case len(args) > 0:
		f, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer f.Close()
		name, script, args = args[0], f, args[1:]
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	var p process
	p.runner, err = interp.New(
		interp.StdIO(os.Stdin, os.Stdout, os.Stderr), interp.Params(append(append(options, "--"), args...)...),
		interp.Env(expand.ListEnviron(append([]string{"HOSTNAME=" + host}, os.Environ()...)...)),
		interp.OpenHandler(openFileOrSocket), interp.CallHandler(p.call), interp.ExecHandlers(replace))
	if err != nil {
		return err
	}
	if script == os.Stdin && term.IsTerminal(0) {
		return interact(p.runner)
	}
	file, err := syntax.NewParser().Parse(script, name)
	if err != nil {
		return err
	}
	markExecs(file, inline)
	return p.runner.Run(context.Background(), file)
}

// shellOptions takes the options, as `set` would have them, from the front of the arguments.
func shellOptions(args []string) (options []string, inline bool, rest []string) {
	for len(args) > 0 && len(args[0]) > 1 && strings.ContainsAny(args[0][:1], "-+") {
		word := args[0]
		if args = args[1:]; word == "--" {
			break
		}
		for _, letter := range word[1:] {
			switch {
			case letter == 'c':
				inline = true
			case letter == 'o' && len(args) > 0:
				options, args = append(options, word[:1]+"o", args[0]), args[1:]
			case letter != 'l' && letter != 'i': // There is no profile to read, and a terminal is always interactive.
				options = append(options, word[:1]+string(letter))
			}
		}
	}
	return options, inline, args
}

// openFileOrSocket adds Bash's /dev/tcp/HOST/PORT, with which health checks try a port.
func openFileOrSocket(ctx context.Context, path string, flag int, perm os.FileMode) (io.ReadWriteCloser, error) {
	address, isSocket := strings.CutPrefix(path, "/dev/tcp/")
	if !isSocket {
		return interp.DefaultOpenHandler()(ctx, path, flag, perm)
	}
	host, port, _ := strings.Cut(address, "/")
	conn, err := net.Dial("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err} // Any other error would end the shell.
	}
	defer conn.Close()
	return conn.(*net.TCPConn).File()
}

// quoteForPrintf stands in for printf's %q, which the interpreter lacks and `zkServer.sh print-cmd` uses.
func quoteForPrintf(args []string) ([]string, error) {
	command := []string{args[0], strings.ReplaceAll(args[1], "%q", "%s")}
	for _, arg := range args[2:] {
		quoted, err := syntax.Quote(arg, syntax.LangBash)
		if err != nil {
			return nil, err
		}
		command = append(command, quoted)
	}
	return command, nil
}

// interact runs what is typed until the input ends or the user exits.
func interact(runner *interp.Runner) error {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // Ctrl-C ends the running program, and not the shell.
	for {
		fmt.Print("$ ")
		parser, mistyped := syntax.NewParser(), false
		for statements, err := range parser.InteractiveSeq(os.Stdin) {
			if _, mistyped = errors.AsType[syntax.ParseError](err); err != nil {
				fmt.Fprintln(os.Stderr, err)
				break
			}
			if parser.Incomplete() {
				fmt.Print("> ")
				continue
			}
			for _, statement := range statements {
				if err := runner.Run(context.Background(), statement); runner.Exited() {
					return err
				}
			}
			fmt.Print("$ ")
		}
		if !mistyped {
			return nil
		}
	}
}
