package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

func treeCommand() *cobra.Command {
	var server serverFlags
	var scope client.Scope
	cmd := &cobra.Command{
		Use:   "tree [PATH]",
		Short: "Draw a subtree",
		Long: `Draw a subtree, with the size of each znode's data and the session that owns each
ephemeral. It goes on past znodes that it may not read, names them, and fails.`,
		Example: "  zabkeeper tree -s zk1:2181 --depth 2\n  zabkeeper tree --data /app",
		Args:    optionalPath,
		RunE: func(cmd *cobra.Command, args []string) error {
			return server.session(cmd, func(ctx context.Context, c *client.Client) error {
				return withListing(cmd, func(l *listing) error {
					if wantsJSON(cmd) {
						return l.walk(ctx, c, pathOrRoot(args), scope, func(e client.Entry) error { return encodeLine(l, listedOf(e)) })
					}
					d := drawing{to: l, levels: scope.Levels}
					err := l.walk(ctx, c, pathOrRoot(args), scope, d.add)
					if err == nil || client.IsPartial(err) {
						fmt.Fprintf(l, "\n%s, %d ephemeral, %s of data\n", counted(d.znodes, "znode"), d.ephemerals, counted(d.bytes, "byte"))
					}
					return err
				})
			})
		},
	}
	server.add(cmd)
	cmd.Flags().VarP((*depthValue)(&scope.Levels), "depth", "L", "go at most so many levels below PATH")
	cmd.Flags().BoolVar(&scope.Data, "data", false, "show the start of each znode's data, or all of it in JSON")
	cmd.Flags().Bool("json", false, "print a line of JSON for each znode")
	return cmd
}

// A depthValue is a flag that takes a depth, and holds it as the Levels of a client.Scope.
type depthValue int

func (*depthValue) String() string { return "" }
func (*depthValue) Type() string   { return "number" }

func (d *depthValue) Set(text string) error {
	depth, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return errors.New("a depth is a whole number that is not negative")
	}
	*d = depthValue(depth + 1)
	return nil
}

// A drawing prints the lines of a tree, and counts what it has printed.
type drawing struct {
	to      io.Writer
	levels  int
	margins []string // What each ancestor below the top adds to the left of a line.

	znodes, ephemerals, bytes int
}

func (d *drawing) add(e client.Entry) error {
	name := plain(e.Path)
	if e.Depth > 0 {
		branch, margin := "├── ", "│   "
		if e.IsLast {
			branch, margin = "└── ", "    "
		}
		above := d.margins[:e.Depth-1]
		name = strings.Join(above, "") + branch + plain(path.Base(e.Path))
		d.margins = append(above, margin)
	}
	d.znodes++
	d.bytes += int(e.Stat.DataLength)
	var notes []string
	if e.Refusal != nil {
		notes = append(notes, "unreadable")
	}
	if e.Stat.DataLength > 0 {
		notes = append(notes, counted(int(e.Stat.DataLength), "byte"))
	}
	if e.Stat.EphemeralOwner != 0 {
		d.ephemerals++
		notes = append(notes, "ephemeral of "+znode.Hex(e.Stat.EphemeralOwner).String())
	}
	if e.Depth+1 == d.levels && e.Stat.NumChildren > 0 {
		notes = append(notes, fmt.Sprint(e.Stat.NumChildren, " more below"))
	}
	if len(notes) > 0 {
		name += "  (" + strings.Join(notes, ", ") + ")"
	}
	if len(e.Data) > 0 {
		name += "  " + startOf(e.Data)
	}
	_, err := fmt.Fprintln(d.to, name)
	return err
}

// startOf returns the first characters of data, in quotes.
func startOf(data []byte) string {
	start := fmt.Sprintf("%.60s", data)
	if len(start) < len(data) {
		return strconv.Quote(start) + "..."
	}
	return strconv.Quote(start)
}
