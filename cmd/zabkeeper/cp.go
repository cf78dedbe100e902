package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/subtree"
)

func cpCommand() *cobra.Command {
	var pair pairFlags
	var how subtree.Copying
	var acls []string
	cmd := &cobra.Command{
		Use:   "cp SOURCE_PATH TARGET_PATH",
		Short: "Copy a znode or a subtree, within an ensemble or to another",
		Long: `Copy a znode or a subtree with its data and ACLs. TARGET_PATH is the path of the copy,
and must not exist unless a flag says what to do then. Ephemerals are left out. All
of the source is read before the first write, so the target may be inside it. A copy
is not atomic and deletes nothing; --keep-existing goes on with one that broke off.`,
		Example: `  zabkeeper cp -r -s zk1:2181 /app /app-before-upgrade
  zabkeeper cp -r --overwrite --dry-run /app-before-upgrade /app
  zabkeeper cp -r -s old:2181 --to-server new:2281/shop --to-tls --to-auth-file new.auth /app /`,
		Args: cobra.MatchAll(pair.twoPaths, func(_ *cobra.Command, args []string) (err error) {
			if args[0] == args[1] && pair.servers == "" {
				return errors.New("the source and the target are the same znode")
			}
			how.ACL, err = parseACLs(acls)
			return err
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			return pair.places(cmd, args, func(ctx context.Context, from, to subtree.Place) error {
				done, err := withBar(cmd, func(bar *progress.Bar) (*subtree.Imported, error) { return subtree.Copy(ctx, from, to, how, bar) })
				if done == nil {
					return err
				}
				return cmp.Or(reportImported(cmd, *done), err)
			})
		},
	}
	pair.add(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&how.Recursive, "recursive", "r", false, "copy all that is under it too")
	flags.BoolVarP(&how.Parents, "parents", "p", false, "create the target's missing parents, open to all unless --acl is given")
	flags.BoolVar(&how.Overwrite, "overwrite", false, "set the data and ACL of znodes that exist")
	flags.BoolVar(&how.KeepExisting, "keep-existing", false, "leave znodes that exist as they are, and add the others")
	flags.BoolVar(&how.SkipUnreadable, "skip-unreadable", false, "copy the rest if some znodes may not be read, and then fail")
	flags.StringSliceVar(&acls, "acl", nil, "give every copy these `scheme:id:perms`, with commas between, and not the ACL of its source")
	dryRunFlag(cmd, &how.DryRun)
	cmd.MarkFlagsMutuallyExclusive("overwrite", "keep-existing")
	jsonFlag(cmd)
	return cmd
}
