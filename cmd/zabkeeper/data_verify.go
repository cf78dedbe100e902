package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
)

func verifyCommand() *cobra.Command {
	var files fileFlags
	cmd := &cobra.Command{
		Use:   "verify {DIR | BACKUP}",
		Short: "Check every checksum and digest",
		Long: `Check every checksum and digest of a data directory or a backup, and whether a
server would start on the directory. It changes nothing, and fails on any damage.`,
		Example: "  zabkeeper data verify /var/lib/zookeeper\n  zabkeeper data verify /data --log-dir /datalog --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			v, err := withBar(cmd, func(bar *progress.Bar) (*history.Verdict, error) { return history.Verify(args[0], files.options(bar)) })
			if err != nil {
				return err
			}
			switch err := report(cmd, v, func(w io.Writer) { printVerdict(w, v) }); {
			case err != nil || v.Intact:
				return err
			case v.Backup:
				return errors.New("the backup is damaged")
			case v.Starts:
				return errors.New("there is damage, though ZabKeeper would start; see `zabkeeper data repair`")
			}
			return errors.New("there is damage, and ZabKeeper would not load these files; see `zabkeeper data repair`")
		},
	}
	files.add(cmd)
	jsonFlag(cmd)
	return cmd
}

func printVerdict(w io.Writer, v *history.Verdict) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FILE\tSTATE\tFROM\tTO\tHOLDS")
	for _, f := range v.Files {
		state, holds := "ok", "-"
		if !f.Intact {
			state = "DAMAGED"
		}
		if f.Znodes > 0 {
			holds = fmt.Sprint(f.Znodes, " znodes")
		} else if f.Txns > 0 {
			holds = fmt.Sprint(f.Txns, " txns")
		}
		fmt.Fprintf(table, "%s\t%s\t%v\t%v\t%s\n", filepath.Base(f.Path), state, f.First, f.Last, holds)
	}
	table.Flush()
	for _, note := range v.Notes {
		fmt.Fprintln(w, "Note:", note)
	}
	printProblems(w, v.Problems)
	if v.Intact {
		fmt.Fprintf(w, "Intact: %d znodes as of %v; %d digests agree.\n", v.Znodes, v.Zxid, v.Digests)
	}
}

func printProblems(w io.Writer, problems []string) {
	for _, problem := range problems {
		fmt.Fprintln(w, "Damage:", problem)
	}
}
