package subtree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// A Place is a subtree of an ensemble.
type Place struct {
	Client *client.Client
	Top    string
	Name   string // The address of a second ensemble, for messages.
}

// Explain says so if an error is from a second ensemble.
func (p Place) Explain(err error) error {
	switch {
	case err == nil || p.Name == "":
		return err
	case client.CauseOf(err) == client.NoAuth:
		return fmt.Errorf("on %s: %w (but for this ensemble, give --to-auth-file or --same-auth)", p.Name, err)
	}
	return fmt.Errorf("on %s: %w", p.Name, err)
}

// A Comparison says what counts as a difference.
type Comparison struct{ IgnoreACLs, Ephemerals bool }

// These are the ways in which a znode can differ.
const (
	InExistence = "existence"
	InData      = "data"
	InACL       = "acl"
	InKind      = "kind" // Only one is ephemeral.
)

// A Difference is how a znode of one subtree compares with that of the other.
type Difference struct {
	First, Second *znode.Node // It is nil for a subtree that lacks the znode.
	In            []string
}

// Differs is false for a znode that is the same in both, or that cannot be compared.
func (d Difference) Differs() bool { return len(d.In) > 0 }

// Compare walks two subtrees side by side, and reports on each znode. It passes over whatever is at or under a
// znode that either side may not read, and then returns those znodes as Unreadable.
func Compare(ctx context.Context, first, second Place, how Comparison, bar *progress.Bar, report func(Difference) error) error {
	a, err := how.open(ctx, first)
	if err != nil {
		return err
	}
	b, err := how.open(ctx, second)
	bar.Items("comparing", -1)
	for err == nil && (a.entry != nil || b.entry != nil) {
		err = how.step(ctx, a, b, report)
		bar.Add(1)
	}
	if err != nil {
		return err
	}
	unreadable := client.Unreadable{}
	for _, c := range []*cursor{a, b} {
		skipped, _ := errors.AsType[client.Unreadable](c.walker.Skipped())
		for path, refusal := range skipped {
			unreadable[path] = c.Explain(refusal)
		}
	}
	if len(unreadable) > 0 {
		return client.Because(client.NoAuth, unreadable)
	}
	return nil
}

// step deals with the znode that comes next in either subtree.
func (how Comparison) step(ctx context.Context, a, b *cursor, report func(Difference) error) error {
	var d Difference
	var here []*cursor
	order := orderOf(a, b)
	if order <= 0 {
		d.First, here = &a.entry.Node, append(here, a)
	}
	if order >= 0 {
		d.Second, here = &b.entry.Node, append(here, b)
	}
	names := here[0].names
	isKnown := !slices.ContainsFunc(here, func(c *cursor) bool { return c.entry.Refusal != nil })
	if isKnown {
		d.In = differences(d.First, d.Second)
	}
	if err := report(d); err != nil {
		return err
	}
	for _, c := range here {
		for first := true; first || !isKnown && c.isUnder(names); first = false {
			if err := c.advance(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func differences(a, b *znode.Node) (in []string) {
	if a == nil || b == nil {
		return []string{InExistence}
	}
	if !sameData(a.Data, b.Data) {
		in = append(in, InData)
	}
	if !sameACL(a.ACL, b.ACL) {
		in = append(in, InACL)
	}
	if (a.Stat.EphemeralOwner == 0) != (b.Stat.EphemeralOwner == 0) {
		in = append(in, InKind)
	}
	return in
}

// sameData tells null data from empty data, as Java clients do.
func sameData(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

// sameACL ignores the order of the entries, which has no effect.
func sameACL(a, b []znode.ACL) bool {
	within := func(a, b []znode.ACL) bool {
		return !slices.ContainsFunc(a, func(entry znode.ACL) bool { return !slices.Contains(b, entry) })
	}
	return within(a, b) && within(b, a)
}

// A cursor is a position in a walk.
type cursor struct {
	Place
	walker     *client.Walker
	ephemerals bool
	entry      *client.Entry // It is nil at the end.
	names      []string      // The entry's path below the top. A walk goes in the order of these, and not of whole paths.
}

func (how Comparison) open(ctx context.Context, p Place) (*cursor, error) {
	walker, err := p.Client.NewWalker(p.Top, client.Scope{Data: true, ACL: !how.IgnoreACLs, Digests: true})
	if err != nil {
		return nil, p.Explain(err)
	}
	c := &cursor{Place: p, walker: walker, ephemerals: how.Ephemerals}
	return c, c.advance(ctx)
}

func (c *cursor) advance(ctx context.Context) error {
	for {
		e, err := c.walker.Next(ctx)
		switch {
		case err == io.EOF: //nolint:errorlint // An error that wraps it is a lost connection.
			c.entry = nil
			return nil
		case err != nil:
			return c.Explain(err)
		case c.ephemerals || e.Stat.EphemeralOwner == 0 || e.Depth == 0:
			c.entry, c.names = &e, strings.FieldsFunc(e.Path[len(c.Top):], func(r rune) bool { return r == '/' })
			return nil
		}
	}
}

func (c *cursor) isUnder(names []string) bool {
	return c.entry != nil && len(c.names) > len(names) && slices.Equal(c.names[:len(names)], names)
}

func orderOf(a, b *cursor) int {
	switch {
	case a.entry == nil:
		return 1
	case b.entry == nil:
		return -1
	}
	return slices.Compare(a.names, b.names)
}
