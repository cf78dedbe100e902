package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// The interpreter's own exec starts a child and waits for it. The shell would then stay process 1,
// and the server would never get the SIGTERM that stops the container. So the commands that may
// replace the process get one of these words in front. No program has such a name.
const (
	execWord = "(exec)"
	lastWord = "(last)"
)

// markExecs marks each exec that runs in the shell's own process. Subshells are goroutines of that
// process, so an exec in one, or in a function that one may call, must not replace it. For `sh -c`
// it also marks the last command, which Bash runs as if by exec.
func markExecs(file *syntax.File, inline bool) {
	var last *syntax.Stmt
	if inline && len(file.Stmts) > 0 {
		for last = file.Stmts[len(file.Stmts)-1]; !last.Negated; {
			list, ok := last.Cmd.(*syntax.BinaryCmd)
			if !ok {
				break
			}
			last = list.Y
		}
	}
	word := func(text string) *syntax.Word {
		return &syntax.Word{Parts: []syntax.WordPart{&syntax.SglQuoted{Value: text}}}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst, *syntax.FuncDecl, *syntax.CoprocClause:
			return false
		case *syntax.BinaryCmd:
			return n.Op == syntax.AndStmt || n.Op == syntax.OrStmt
		case *syntax.Stmt:
			if n.Background || slices.ContainsFunc(n.Redirs, isHereDocument) {
				return false
			}
			if call, ok := n.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 1 && call.Args[0].Lit() == "exec" {
				call.Args[0] = word(execWord)
			} else if ok && len(call.Args) > 0 && n == last && !n.Negated {
				call.Args = slices.Insert(call.Args, 0, word(lastWord))
			}
		}
		return true
	})
}

// isHereDocument reports whether a goroutine feeds the redirection, which would end with the process.
func isHereDocument(r *syntax.Redirect) bool {
	return r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc
}

// A process is the state that decides whether the last command replaces the shell.
type process struct {
	runner  *interp.Runner
	trapped atomic.Bool
}

// call sees each command once its words are expanded.
func (p *process) call(ctx context.Context, args []string) ([]string, error) {
	switch {
	case args[0] == "trap":
		p.trapped.Store(true)
	case args[0] == "printf" && len(args) > 1 && strings.Count(args[1], "%") == strings.Count(args[1], "%q"):
		return quoteForPrintf(args)
	case args[0] != lastWord && args[0] != execWord:
	case len(args) == 1: // The words expanded to nothing, as "$@" may.
		return []string{":"}, nil
	case args[0] == lastWord && (p.trapped.Load() || interp.IsBuiltin(args[1]) || p.runner.Funcs[args[1]] != nil):
		return p.call(ctx, args[1:])
	}
	return args, nil
}

// replace runs a marked command in place of the shell.
func replace(next interp.ExecHandlerFunc) interp.ExecHandlerFunc {
	return func(ctx context.Context, args []string) error {
		if args[0] != execWord && args[0] != lastWord {
			return next(ctx, args)
		}
		hc, args := interp.HandlerCtx(ctx), args[1:]
		path, err := interp.LookPathDir(hc.Dir, hc.Env, args[0])
		if err != nil {
			fmt.Fprintln(hc.Stderr, err)
			return interp.Exit(127)
		}
		var environ []string
		for name := range hc.Env.Each {
			if v := hc.Env.Get(name); v.Exported && v.IsSet() {
				environ = append(environ, name+"="+v.String())
			}
		}
		slices.Sort(environ)
		// All three are copied before any is replaced, since `2>&1 >file` needs the old output.
		var copies []int
		for _, stream := range []any{hc.Stdin, hc.Stdout, hc.Stderr} {
			f, _ := stream.(*os.File)
			if f == nil { // The script has closed it.
				if f, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
					return err
				}
			}
			fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 3)
			if err != nil {
				return err
			}
			copies = append(copies, fd)
		}
		for target, fd := range copies {
			if err := unix.Dup2(fd, target); err != nil {
				return err
			}
		}
		if err := os.Chdir(hc.Dir); err != nil {
			return err
		}
		environ = slices.Compact(environ)
		if err = unix.Exec(path, args, environ); errors.Is(err, unix.ENOEXEC) {
			err = unix.Exec("/proc/self/exe", append([]string{"sh", path}, args[1:]...), environ) // A script without #!.
		}
		return &os.PathError{Op: "exec", Path: path, Err: err}
	}
}
