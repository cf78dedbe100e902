// Toolbox is the shell and the few other programs in ZabKeeper's image. Like BusyBox, it is the
// program whose name it is called by. It has what zkServer.sh, common health checks and
// `kubectl cp` need, and refuses any other flag.
//
// It is written in Go so that the image needs no base image or package, whose versions do not last.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	"github.com/u-root/u-root/pkg/core"
	"github.com/u-root/u-root/pkg/core/cat"
	"github.com/u-root/u-root/pkg/core/chmod"
	"github.com/u-root/u-root/pkg/core/cp"
	"github.com/u-root/u-root/pkg/core/find"
	"github.com/u-root/u-root/pkg/core/ls"
	"github.com/u-root/u-root/pkg/core/mkdir"
	"github.com/u-root/u-root/pkg/core/mv"
	"github.com/u-root/u-root/pkg/core/rm"
	"github.com/u-root/u-root/pkg/core/touch"
	"mvdan.cc/sh/v3/interp"
)

func main() {
	tools := map[string]func(args []string) error{
		"sh": shell, "bash": shell, "nc": nc, "netcat": nc, "wget": wget, "tar": tarCommand, "grep": grep,
		"date": date, "dirname": dirname, "env": env, "hostname": hostname, "sleep": sleep, "timeout": timeout,
		"cat": uroot(cat.New), "chmod": uroot(chmod.New), "cp": uroot(cp.New), "find": uroot(find.New), "ls": uroot(ls.New),
		"mkdir": uroot(mkdir.New), "mv": uroot(mv.New), "rm": uroot(rm.New), "touch": uroot(touch.New),
	}
	name := filepath.Base(os.Args[0])
	if tools[name] == nil {
		fmt.Fprintf(os.Stderr, "%s is not a name of this program; call it by one of the links in /usr/bin\n", name)
		os.Exit(127)
	}
	err := tools[name](os.Args[1:])
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		os.Exit(int(status))
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

func uroot(command func() core.Command) func([]string) error {
	return func(args []string) error { return command().Run(args...) }
}

// newFlags returns flags whose Parse ends the program with status 2 if they are wrong.
func newFlags(name string) *pflag.FlagSet { return pflag.NewFlagSet(name, pflag.ExitOnError) }
