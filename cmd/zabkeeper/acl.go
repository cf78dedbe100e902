package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/acl"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

func aclCommand() *cobra.Command {
	return parentOf(&cobra.Command{
		Use:     "acl",
		Short:   "Read and set access control lists",
		Example: "  zabkeeper acl get /app\n  zabkeeper acl set -R /app auth::cdrwa,world:anyone:r",
	}, aclGetCommand(), aclSetCommand())
}

func aclGetCommand() *cobra.Command {
	var server serverFlags
	var recursive bool
	cmd := &cobra.Command{
		Use:   "get PATH",
		Short: "Print the ACL of a znode, or of each in a subtree",
		Long: `Print the ACL of a znode, or of each in a subtree. The permissions are c to create
children, d to delete children, r to read, w to write, and a to change the ACL.
With --json there is a line for each znode.`,
		Example: "  zabkeeper acl get /app/config\n  zabkeeper acl get -R /app | grep world:anyone:cdrwa",
		Args:    pathFirst(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return server.session(cmd, func(ctx context.Context, c *client.Client) error {
				found, err := withBar(cmd, func(bar *progress.Bar) ([]acl.Znode, error) { return acl.Read(ctx, c, args[0], recursive, bar) })
				if err != nil && !client.IsPartial(err) {
					return err
				}
				if !wantsJSON(cmd) {
					return cmp.Or(report(cmd, nil, func(w io.Writer) { printACLs(w, found, recursive) }), err)
				}
				for _, z := range found {
					if err := encodeLine(cmd.OutOrStdout(), z); err != nil {
						return err
					}
				}
				return err
			})
		},
	}
	server.add(cmd)
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "print a line for each znode of the subtree")
	jsonFlag(cmd)
	return cmd
}

func printACLs(w io.Writer, found []acl.Znode, asSubtree bool) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if asSubtree {
		fmt.Fprintln(table, "PATH\tACL")
		for _, z := range found {
			fmt.Fprintf(table, "%s\t%s\n", plain(z.Path), znode.Join(z.ACL))
		}
	} else {
		fmt.Fprintln(table, "SCHEME\tID\tPERMISSIONS")
		for _, a := range found[0].ACL {
			text := a.String()
			fmt.Fprintf(table, "%s\t%s\t%s\n", plain(a.ID.Scheme), plain(a.ID.ID), cmp.Or(text[strings.LastIndexByte(text, ':')+1:], "-"))
		}
	}
	table.Flush()
	if slices.ContainsFunc(found, func(z acl.Znode) bool { return acl.IsMasked(z.ACL) }) {
		fmt.Fprintln(w, "\nAn x stands for a hash that the server shows only to those with the admin permission.")
	}
}

// aclsSet is what acl set has done, or would do.
type aclsSet struct {
	Changed   int         `json:"changed"`
	Unchanged int         `json:"unchanged"` // These had the ACL already.
	DryRun    bool        `json:"dry_run"`
	Before    []acl.Znode `json:"before"`
}

func aclSetCommand() *cobra.Command {
	var server serverFlags
	var change acl.Change
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "set PATH ACL",
		Short: "Replace the ACL of a znode, or of each in a subtree",
		Long: `Replace an ACL with entries of the form scheme:id:perms, with commas between:

  world:anyone:r           everyone
  auth::cdrwa              the identities with which you are logged in
  digest:USER:HASH:cdrwa   as "zabkeeper digest USER" prints it
  sasl:USER:cdrwa          a user of DIGEST-MD5 or Kerberos
  x509:CN=app,O=Shop:rw    a certificate's subject
  ip:10.0.0.0/8:r          an address or a network

It refuses an ACL with which you could not change the ACL again. With -R it changes
nothing unless you may read and change all of the subtree. It is not atomic, and
goes from the leaves up. -R on / leaves out /zookeeper.`,
		Example: `  zabkeeper acl set /app/config auth::cdrwa,world:anyone:r
  zabkeeper acl set -R --dry-run /kafka sasl:kafka:cdrwa,world:anyone:r`,
		Args: cobra.MatchAll(cobra.ExactArgs(2), pathFirst(2), func(_ *cobra.Command, args []string) (err error) {
			change.ACL, err = acl.Parse(args[1])
			return err
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			change.Path = args[0]
			return server.session(cmd, func(ctx context.Context, c *client.Client) error {
				done, err := withBar(cmd, func(bar *progress.Bar) (aclsSet, error) { return setACLs(ctx, c, change, dryRun, bar) })
				if err != nil {
					return err
				}
				return report(cmd, done, func(w io.Writer) {
					verb := "Changed"
					if dryRun {
						verb = "Would change"
					}
					if dryRun || !change.Recursive {
						for _, z := range done.Before {
							fmt.Fprintf(w, "%s %s, which had %s\n", verb, plain(z.Path), znode.Join(z.ACL))
						}
					}
					if change.Recursive {
						fmt.Fprintf(w, "%s the ACL of %d znodes; %d had it already.\n", verb, done.Changed, done.Unchanged)
					} else if done.Changed == 0 {
						fmt.Fprintf(w, "%s has that ACL already.\n", plain(change.Path))
					}
				})
			})
		},
	}
	server.add(cmd)
	cmd.Flags().BoolVarP(&change.Recursive, "recursive", "R", false, "set it on every znode of the subtree")
	cmd.Flags().Int32Var(&change.Aversion, "version", -1, "fail unless the znode has this `aversion`")
	cmd.Flags().BoolVar(&change.Force, "force", false, "go on although you would lose the admin permission, or seem to lack it")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list the znodes that would change")
	cmd.MarkFlagsMutuallyExclusive("recursive", "version")
	jsonFlag(cmd)
	return cmd
}

func setACLs(ctx context.Context, c *client.Client, change acl.Change, dryRun bool, bar *progress.Bar) (done aclsSet, err error) {
	if done.Before, done.Unchanged, err = change.Plan(ctx, c, bar); err != nil {
		return done, fmt.Errorf("nothing was changed: %w", err)
	}
	if dryRun {
		done.Changed, done.DryRun = len(done.Before), true
		return done, nil
	}
	if done.Changed, err = change.Apply(ctx, c, done.Before, bar); err != nil && change.Recursive {
		err = fmt.Errorf("after %d of %d znodes: %w", done.Changed, len(done.Before), err)
	}
	return done, err
}
