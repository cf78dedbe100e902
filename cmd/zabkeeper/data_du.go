package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

func duCommand() *cobra.Command {
	var files fileFlags
	var asOf history.Point
	var depth, count uint16
	var byZnodes bool
	path := pathValue("/")
	cmd := &cobra.Command{
		Use:     "du {DIR | BACKUP}",
		Short:   "List the largest subtrees",
		Long:    "List the largest subtrees, by the bytes of their paths and data. It changes nothing.",
		Example: "  zabkeeper data du /var/lib/zookeeper\n  zabkeeper data du backup.snapshot --path /clickhouse --depth 4 --by-znodes",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			largest, err := withBar(cmd, func(bar *progress.Bar) ([]history.Usage, error) {
				s, _, err := history.Load(args[0], asOf, files.options(bar))
				if err != nil {
					return nil, err
				}
				return s.Largest(string(path), int(depth), int(count), byZnodes)
			})
			if err != nil {
				return err
			}
			return report(cmd, largest, func(w io.Writer) {
				table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
				fmt.Fprintln(table, "BYTES\tZNODES\t  PATH")
				for _, u := range largest {
					fmt.Fprintf(table, "%d\t%d\t  %s\n", u.Bytes, u.Znodes, znode.Quoted(u.Path))
				}
				table.Flush()
			})
		},
	}
	cmd.Flags().Var(&path, "path", "only this subtree")
	cmd.Flags().Uint16Var(&depth, "depth", 3, "how many `levels` to go down")
	cmd.Flags().Uint16VarP(&count, "count", "n", 20, "the `number` of subtrees to list")
	cmd.Flags().BoolVar(&byZnodes, "by-znodes", false, "rank them by their number of znodes")
	asOfFlag(cmd, &asOf)
	files.add(cmd)
	jsonFlag(cmd)
	return cmd
}
