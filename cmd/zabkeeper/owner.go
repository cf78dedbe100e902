package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/cons"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
)

func ownerCommand() *cobra.Command {
	var flags serverFlags
	var limit uint
	cmd := &cobra.Command{
		Use:   "owner PATH",
		Short: "Show who holds a lock, and who waits",
		Long: `Show who holds a lock, and who waits, in order.

PATH is an ephemeral, or the path that was given to a lock, a leader election or a semaphore of Curator, kazoo,
go-zookeeper or ZooKeeper's own recipes. AGE is that of each one's znode, so it includes the wait. Only an administrator
sees addresses and identities.`,
		Example: "  zabkeeper owner /locks/orders\n  zabkeeper owner /controller --json",
		Args:    pathFirst(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.control(cmd, func(ctx context.Context, c *client.Control) error {
				o, err := findOwners(ctx, c, control.OwnerQuery{Path: c.ServerPath(args[0]), Limit: int(min(limit, control.MaxContenders))})
				if err != nil {
					return c.ExplainMissing(args[0], err)
				}
				o.Path = args[0]
				for i := range o.Contenders {
					o.Contenders[i].Path, _ = c.UserPath(o.Contenders[i].Path)
				}
				return report(cmd, o, func(w io.Writer) { printOwners(w, o) })
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().UintVarP(&limit, "limit", "n", control.DefaultContenders, fmt.Sprintf("list at most this `number`, up to %d", control.MaxContenders))
	jsonFlag(cmd)
	return cmd
}

func findOwners(ctx context.Context, c *client.Control, q control.OwnerQuery) (o control.Ownership, err error) {
	var apache cons.Survey
	switch err = c.Call(ctx, control.Owner, q, &o); {
	case errors.Is(err, control.ErrNotOffered):
		if o, err = readOwners(ctx, c.Target, q); err == nil {
			apache, err = cons.TakeAll(ctx, c.Target)
		}
	case err == nil:
		apache = cons.Take(ctx, c.Target, o.Unseen)
	}
	o.Unseen = apache.Unseen
	for i := range o.Contenders {
		o.Contenders[i].Client = apache.Update(o.Contenders[i].Session, o.Contenders[i].Client)
	}
	return o, cmp.Or(err, context.Cause(ctx))
}

// readOwners reads a lock as any client can.
func readOwners(ctx context.Context, t client.Target, q control.OwnerQuery) (control.Ownership, error) {
	session, err := t.Open(ctx)
	if err != nil {
		return control.Ownership{}, err
	}
	defer session.Close()
	return control.ReadOwnership(ctx, sessionZnodes{session.Unrooted()}, q, time.Now())
}

// sessionZnodes implements control.Znodes.
type sessionZnodes struct{ session *client.Client }

func (z sessionZnodes) Stat(path string) (proto.Stat, error) {
	stat, err := z.session.Stat(path)
	return stat, z.coded(err)
}

func (z sessionZnodes) Data(path string) ([]byte, error) {
	data, _, err := z.session.Get(path)
	return data, z.coded(err)
}

func (z sessionZnodes) Children(path string) ([]string, error) {
	names, _, err := z.session.Children(path)
	return names, z.coded(err)
}

func (sessionZnodes) coded(err error) error {
	if cause := client.CauseOf(err); cause == client.NoNode || cause == client.NoAuth {
		return client.Because(cause, control.Errorf(control.Code(cause), "%v", err))
	}
	return err
}

func printOwners(w io.Writer, o control.Ownership) {
	if len(o.Contenders) == 0 {
		fmt.Fprintf(w, "Nobody holds %s: it is no ephemeral, and has none among its children.\n", plain(o.Path))
		printStale(w, o.Stale)
		return
	}
	var notes footnotes
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "STATE\tKIND\tSESSION\tADDRESS\tIDENTITY\tMEMBER\tAGE\tZNODE\tDATA")
	for _, c := range o.Contenders {
		session, age := c.Session, ageText(&c.AgeMs)
		if c.Unreadable {
			session, age = "unreadable", "-"
			notes.add("unreadable: the znode's ACL does not let you read it.")
		} else if session == "" {
			session = "none"
			notes.add("none: the znode is persistent, and stays until it is deleted.")
		}
		if c.Client != nil && c.Client.Disconnected {
			notes.add(lastConnectionNote)
		}
		name := cmp.Or(strings.TrimPrefix(c.Path, strings.TrimSuffix(o.Path, "/")+"/"), c.Path)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			plain(c.State), plain(c.Kind), plain(session), clientCells(c.Client), age, plain(name), plain(cmp.Or(c.Data, "-")))
	}
	_ = table.Flush() // The caller's Flush reports any error.
	if o.More > 0 {
		notes.add(fmt.Sprintf("Znodes that are not listed: %d. Raise --limit.", o.More))
	}
	if o.Hidden != "" {
		notes.add("Addresses and identities are missing: " + plain(o.Hidden) + ".")
	}
	notes.print(w)
	printStale(w, o.Stale)
	printUnseen(w, o.Unseen)
}
