package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// This file is what the commands that print a subtree as they walk it have in common.

const (
	flushInterval = 100 * time.Millisecond
	flushBytes    = 64 << 10
)

// A listing is output that takes turns with a progress bar. Lines are collected in it, and printed in batches.
type listing struct {
	bytes.Buffer
	to      io.Writer
	bar     *progress.Bar
	flushed time.Time
}

// withListing runs work, and prints what it has left in the listing. There is no bar if the output goes to a pipe,
// whose other end may be printing to the same terminal.
func withListing(cmd *cobra.Command, work func(*listing) error) error {
	l := &listing{to: cmd.OutOrStdout(), flushed: time.Now()}
	if isTerminal(cmd.ErrOrStderr()) && !isPipe(l.to) {
		l.bar = progress.New(cmd.ErrOrStderr())
	}
	defer l.bar.Clear()
	err := work(l)
	return cmp.Or(l.flush(), err)
}

func isPipe(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
}

func (l *listing) flush() error {
	l.flushed = time.Now()
	if l.Len() > 0 && isTerminal(l.to) {
		l.bar.Clear()
	}
	_, err := l.WriteTo(l.to)
	return err
}

func (l *listing) flushIfDue() error {
	if l.Len() < flushBytes && time.Since(l.flushed) < flushInterval {
		return nil
	}
	return l.flush()
}

// walk has visit write to the listing for each znode of a subtree.
func (l *listing) walk(ctx context.Context, c *client.Client, top string, scope client.Scope, visit func(client.Entry) error) error {
	scope.System = true
	return c.Visit(ctx, top, scope, l.bar, func(e client.Entry) error { return cmp.Or(visit(e), l.flushIfDue()) })
}

// A listed is a znode in the JSON of a listing. One that may not be read has only its path.
type listed struct {
	Path string `json:"path"`
	znode.Data
	Stat       *znode.Stat `json:"stat,omitempty"`
	ACL        []znode.ACL `json:"acl,omitempty"`
	Unreadable bool        `json:"unreadable,omitempty"`
}

func listedOf(e client.Entry) listed {
	if e.Refusal != nil {
		return listed{Path: e.Path, Unreadable: true}
	}
	return listed{Path: e.Path, Data: znode.DataOf(e.Data), Stat: new(znode.StatOf(e.Stat)), ACL: e.ACL}
}

// The columns of a long listing have fixed widths, so that a row can be printed before the next is known.
const longRow = "%-18v  %7v  %8v  %8v  %-20v  %-18v  %v\n"

func printLongHeader(w io.Writer) {
	fmt.Fprintf(w, longRow, "OWNER", "VERSION", "CHILDREN", "BYTES", "MODIFIED", "ACL", "NAME")
}

func printLongRow(w io.Writer, e client.Entry, name string) {
	if e.Refusal != nil {
		fmt.Fprintf(w, longRow, "?", "?", "?", "?", "?", "?", plain(name))
		return
	}
	owner := "-"
	if e.Stat.EphemeralOwner != 0 {
		owner = znode.Hex(e.Stat.EphemeralOwner).String()
	}
	modified := time.UnixMilli(e.Stat.Mtime).UTC().Format(time.RFC3339)
	fmt.Fprintf(w, longRow, owner, e.Stat.Version, e.Stat.NumChildren, e.Stat.DataLength, modified, shortACL(e.ACL), plain(name))
}

// shortACL leaves out the hash of each digest, which is long and says nothing to a reader.
func shortACL(acl []znode.ACL) string {
	short := slices.Clone(acl)
	for i, a := range short {
		if a.ID.Scheme == "digest" {
			short[i].ID.ID, _, _ = strings.Cut(a.ID.ID, ":")
		}
	}
	return znode.Join(short)
}

// counted returns a number with its noun, such as "1 znode" or "2 znodes".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// optionalPath accepts a znode's path, or no argument. Pass the arguments to pathOrRoot.
func optionalPath(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return pathFirst(1)(cmd, args)
}

func pathOrRoot(args []string) string { return append(args, "/")[0] }
