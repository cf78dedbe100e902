package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/preflight"
	"github.com/zabkeeper/zabkeeper/server/config"
)

func checkCommand() *cobra.Command {
	var serverArgs []string // The command line without the flags of check itself.
	cmd := &cobra.Command{
		Use:   "check [--setting=value ...] [-Dkey=value ...] [@file ...] [zoo.cfg]",
		Short: "Tell what a start would make of a configuration",
		Long: `Tell what a start would do about each setting and where its value comes from, and
whether myid, the data directories and the ports are usable. It changes nothing,
and is safe beside a running server. It takes the arguments of serve. Run it as
the server's user, in the server's working directory and with its environment.

The exit status is 1 if the server would not start.`,
		Example: `  zabkeeper check /etc/zookeeper/conf/zoo.cfg
  zabkeeper check --all --tick-time=500 zoo.cfg
  zabkeeper check --json -Djava.security.auth.login.config=jaas.conf zoo.cfg`,
		DisableFlagParsing: true, // Package config parses the server's flags, some of which are a JVM's.
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if serverArgs, err = parseOwnFlags(cmd, args); err != nil {
				return err
			}
			if slices.Contains(serverArgs, dash) {
				return errDashRefused
			}
			return config.CheckFlags(serverArgs)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if help, _ := cmd.Flags().GetBool("help"); help {
				return cmd.Help()
			}
			all, _ := cmd.Flags().GetBool("all")
			found := preflight.Check(cmd.Context(), serverArgs, os.Getenv)
			if err := report(cmd, found, func(out io.Writer) { printCheck(out, found, all) }); err != nil || found.Faults == 0 {
				return err
			}
			return fmt.Errorf("faults found: %d", found.Faults)
		},
	}
	cmd.Flags().Bool("all", false, "also list the value of every setting, defaults included, and where it comes from")
	jsonFlag(cmd)
	return cmd
}

// parseOwnFlags parses the flags that cmd has declared, which must be booleans, and returns the other arguments.
func parseOwnFlags(cmd *cobra.Command, args []string) (others []string, err error) {
	var own []string
	for _, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		if name, isLong := strings.CutPrefix(flag, "--"); arg == "-h" || isLong && cmd.Flags().Lookup(name) != nil {
			own = append(own, arg)
		} else {
			others = append(others, arg)
		}
	}
	return others, explainFlag(cmd, cmd.Flags().Parse(own))
}

func printCheck(out io.Writer, found preflight.Report, withValues bool) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = plain(cells[i])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	for _, f := range found.Settings {
		if f.Setting == "" {
			row(string(f.Verdict), f.Note)
		} else {
			row(string(f.Verdict), f.Place, f.Setting, f.Note)
		}
	}
	if withValues && len(found.Values) > 0 {
		row()
		for _, v := range found.Values {
			row(v.Place, v.Setting+"="+v.Value)
		}
	}
	if len(found.Resources) > 0 {
		row()
	}
	for _, r := range found.Resources {
		row(r.State, r.Name, cmp.Or(r.Value, "-"), r.Note)
	}
	fmt.Fprintf(table, "\n%s\n", found.Summary)
	table.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}
