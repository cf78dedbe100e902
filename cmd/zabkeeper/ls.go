package main

import (
	"context"
	"fmt"
	"io"
	"path"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
)

func lsCommand() *cobra.Command {
	var server serverFlags
	var recursive, long bool
	cmd := &cobra.Command{
		Use:   "ls [PATH]",
		Short: "List a znode's children",
		Long: `List a znode's children. With -l, OWNER is the session of an ephemeral, and a ? stands
for what may not be read.`,
		Example: "  zabkeeper ls -s zk1:2181 /brokers/ids\n  zabkeeper ls -lR /app",
		Args:    optionalPath,
		RunE: func(cmd *cobra.Command, args []string) error {
			return server.session(cmd, func(ctx context.Context, c *client.Client) error {
				if recursive || long {
					return withListing(cmd, func(l *listing) error {
						return l.list(ctx, c, pathOrRoot(args), recursive, long, wantsJSON(cmd))
					})
				}
				names, err := c.List(pathOrRoot(args))
				if err != nil {
					return err
				}
				return report(cmd, names, func(w io.Writer) {
					for _, name := range names {
						fmt.Fprintln(w, plain(name))
					}
				})
			})
		},
	}
	server.add(cmd)
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "list the paths of the whole subtree")
	longFlag(cmd, &long)
	jsonFlag(cmd)
	return cmd
}

// list prints a znode's children, or its subtree. The JSON is one array on one line, which is left open if the walk
// breaks off, so that no script takes it for the whole.
func (l *listing) list(ctx context.Context, c *client.Client, top string, recursive, long, asJSON bool) error {
	scope := client.Scope{ACL: long}
	if !recursive {
		scope.Levels = 2
	}
	separator := ""
	err := l.walk(ctx, c, top, scope, func(e client.Entry) (err error) {
		if e.Depth == 0 && asJSON {
			fmt.Fprint(l, "[")
		} else if e.Depth == 0 && long {
			printLongHeader(l)
		}
		name := e.Path
		if !recursive {
			name = path.Base(e.Path)
		}
		switch {
		case e.Depth == 0 && !recursive:
		case asJSON:
			var element any = name
			if long {
				element = listedOf(e)
			}
			fmt.Fprint(l, separator)
			if separator, err = ",", encodeLine(l, element); err == nil {
				l.Truncate(l.Len() - len("\n"))
			}
		case long:
			printLongRow(l, e, name)
		default:
			fmt.Fprintln(l, plain(name))
		}
		return err
	})
	if asJSON && (err == nil || client.IsPartial(err)) {
		fmt.Fprintln(l, "]")
	}
	return err
}
