package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

func createCommand() *cobra.Command {
	var server serverFlags
	var n znode.Node
	var file string
	var acls []string
	var parents, sequential bool
	var ttl time.Duration
	cmd := &cobra.Command{
		Use:   "create PATH [DATA | --file FILE]",
		Short: "Create a znode, and print its path",
		Example: `  zabkeeper create -s zk1:2181 --parents /app/mode active
  zabkeeper create --sequential /app/queue/job- 'resize 42'
  zabkeeper create --auth-file admin.auth --acl auth::cdrwa,world:anyone:r /app/config`,
		Args: func(cmd *cobra.Command, args []string) error {
			for _, text := range acls {
				n.ACL = append(n.ACL, znode.ACL{})
				if err := n.ACL[len(n.ACL)-1].UnmarshalText([]byte(strings.TrimSpace(text))); err != nil {
					return err
				}
			}
			if n.TTL = ttl.Milliseconds(); cmd.Flags().Changed("ttl") && n.TTL < 1 {
				return fmt.Errorf("a TTL of %v is less than a millisecond", ttl)
			}
			if sequential && len(args) > 0 {
				args[0] += "0" // A sequential name may consist of its number alone, so a digit stands in for it in the check.
			}
			return pathFirst(2)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if n.Path = args[0]; sequential {
				n.Path = strings.TrimSuffix(n.Path, "0")
			}
			if n.Data, err = dataArgument(cmd, args, file); err != nil {
				return err
			}
			return server.session(cmd, func(_ context.Context, c *client.Client) error {
				if parents {
					if err := c.MakeParents(args[0], n.ACL); err != nil {
						return err
					}
				}
				path, err := c.Make(n, sequential)
				if err != nil {
					return err
				}
				return report(cmd, map[string]string{"path": path}, func(w io.Writer) { fmt.Fprintln(w, path) })
			})
		},
	}
	server.add(cmd)
	fileFlag(cmd, &file)
	cmd.Flags().StringSliceVar(&acls, "acl", []string{"world:anyone:cdrwa"}, "`scheme:id:perms`, with commas between")
	cmd.Flags().BoolVarP(&parents, "parents", "p", false, "create missing parents, with the same ACL")
	cmd.Flags().BoolVar(&sequential, "sequential", false, "add a sequence number to the name")
	cmd.Flags().BoolVar(&n.Container, "container", false, "have it deleted after its last child")
	cmd.Flags().DurationVar(&ttl, "ttl", 0, "have it deleted once it is childless and unchanged for so long")
	cmd.MarkFlagsMutuallyExclusive("container", "ttl")
	cmd.MarkFlagsMutuallyExclusive("container", "sequential")
	jsonFlag(cmd)
	return cmd
}
