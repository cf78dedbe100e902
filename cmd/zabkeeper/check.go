package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/preflight"
)

func checkCommand() *cobra.Command {
	var words []string // Those of a JVM's command line, in their order.
	taken := 0
	take := func(args []string) { words, taken = append(words, args[taken:]...), len(args) }
	cmd := &cobra.Command{
		Use:   "check [-Dkey=value ...] [@file ...] zoo.cfg",
		Short: "Tell what a start would make of a configuration",
		Long: `Tell what a start would do about each setting, and whether myid, the data
directories and the ports are usable. It changes nothing, and is safe beside a
running server. Run it as the server's user, in its working directory, and with
its JVMFLAGS, SERVER_JVMFLAGS, JAVA_TOOL_OPTIONS, JDK_JAVA_OPTIONS and _JAVA_OPTIONS.

The exit status is 1 if the server would not start.`,
		Example: `  zabkeeper check /etc/zookeeper/conf/zoo.cfg
  zabkeeper check --json -Djava.security.auth.login.config=jaas.conf zoo.cfg`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			take(args)
			at := slices.IndexFunc(words, func(word string) bool { return !strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "@") })
			if at < 0 {
				return errors.New("name the zoo.cfg to check")
			}
			found := preflight.Check(cmd.Context(), words[at], slices.Concat(words[:at], words[at+1:]), os.Getenv)
			if err := report(cmd, found, func(out io.Writer) { printCheck(out, found) }); err != nil || found.Faults == 0 {
				return err
			}
			return fmt.Errorf("faults found: %d", found.Faults)
		},
	}
	jvmFlag := func(name, letter, usage string) {
		cmd.Flags().FuncP(name, letter, usage, func(rest string) error {
			take(cmd.Flags().Args())
			words = append(words, "-"+letter+rest)
			return nil
		})
	}
	jvmFlag("property", "D", "a system property, as `key=value`")
	jvmFlag("jvm", "X", "another `flag` of a JVM, of which only -XX:VMOptionsFile=file has an effect")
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
