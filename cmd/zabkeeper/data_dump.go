package main

import (
	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

func dumpCommand() *cobra.Command {
	var files fileFlags
	var filter history.Filter
	var nodes bool
	path := pathValue("/")
	cmd := &cobra.Command{
		Use:   "dump {DIR | --nodes BACKUP}",
		Short: "Print txns or znodes",
		Long: `Print the logged txns, one a line, going on past any damage, and say which are
missing. With --nodes print the znodes instead: as of --to, last set at --from or
later, owned by --session. Text shows the start of each value, and --json all of
it. It changes nothing.`,
		Example: `  zabkeeper data dump /var/lib/zookeeper --path /app --from 2026-03-01T14:00:00Z
  zabkeeper data dump /var/lib/zookeeper --nodes --session 0x100004f2a9c0001 --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			filter.Path = string(path)
			return withBarBeside(cmd, func(bar *progress.Bar) error {
				if nodes {
					s, _, err := history.Load(args[0], filter.To, files.options(bar))
					if err != nil {
						return err
					}
					return stream(cmd, func(emit func(history.Node) error) error { return s.Nodes(filter, emit) })
				}
				d, err := openData(args[0], files, bar)
				if err != nil {
					return err
				}
				var notes []string
				err = stream(cmd, func(emit func(history.Txn) error) (err error) {
					notes, err = d.Txns(filter, emit)
					return err
				})
				bar.Clear()
				for _, note := range notes {
					cmd.PrintErrf("Note: %s.\n", note)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&nodes, "nodes", false, "print znodes, not txns")
	cmd.Flags().Var(&path, "path", "only this subtree")
	cmd.Flags().Var(&filter.From, "from", "only from this zxid (0x...) or time (2026-03-01T14:30:00Z) on")
	cmd.Flags().Var(&filter.To, "to", "only up to this zxid or time")
	cmd.Flags().Func("session", "only this session's, by its `id` (0x...)", func(text string) error {
		id, err := znode.ParseHex(text)
		filter.Session = &id
		return err
	})
	files.add(cmd)
	jsonFlag(cmd)
	return cmd
}
