package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/preflight"
)

func checkCommand() *cobra.Command {
	var properties []string
	cmd := &cobra.Command{
		Use:   "check [-Dkey=value ...] zoo.cfg",
		Short: "Tell what a start would make of a configuration",
		Long: `Tell what a start would do about each setting, and whether myid, the data
directories and the ports are usable. It changes nothing, and is safe beside a
running server. Run it as the server's user, in its working directory, and with
its JVMFLAGS and SERVER_JVMFLAGS.

The exit status is 1 if the server would not start.`,
		Example: `  zabkeeper check /etc/zookeeper/conf/zoo.cfg
  zabkeeper check --json -Djava.security.auth.login.config=jaas.conf zoo.cfg`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			for i := range properties {
				properties[i] = "-D" + properties[i]
			}
			found := preflight.Check(cmd.Context(), args[0], properties, os.Getenv)
			if err := report(cmd, found, func(out io.Writer) { printCheck(out, found) }); err != nil || found.Faults == 0 {
				return err
			}
			return fmt.Errorf("faults found: %d", found.Faults)
		},
	}
	cmd.Flags().StringArrayVarP(&properties, "property", "D", nil, "a system property, as `key=value`")
	jsonFlag(cmd)
	return cmd
}

func printCheck(out io.Writer, found preflight.Report) {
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
			row(f.Verdict, f.Note)
		} else {
			row(f.Verdict, f.Place, f.Setting, f.Note)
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
