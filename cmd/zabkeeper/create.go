package main

import (
	"context"
	"errors"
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
	var parents, sequential, ephemeral bool
	var ttl time.Duration
	cmd := &cobra.Command{
		Use:   "create PATH [DATA | --file FILE]",
		Short: "Create a znode, and print its path",
		Example: `  zabkeeper create -s zk1:2181 --parents /app/mode active
  zabkeeper create --sequential /app/queue/job- 'resize 42'
  zabkeeper create --auth-file admin.auth --acl auth::cdrwa,world:anyone:r /app/config`,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if n.ACL, err = parseACLs(acls); err != nil {
				return err
			}
			if ephemeral && shellOf(cmd) == nil {
				return errors.New(`an ephemeral would end with this command's session: create it in "zabkeeper shell"`)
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
				var path string
				if ephemeral {
					path, err = shellOf(cmd).createEphemeral(c, n, sequential)
				} else {
					path, err = c.Make(n, sequential)
				}
				if err != nil {
					return err
				}
				return report(cmd, map[string]string{"path": path}, func(w io.Writer) { fmt.Fprintln(w, plain(path)) })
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
	cmd.Flags().BoolVarP(&ephemeral, "ephemeral", "e", false, "have it deleted when the session of \"zabkeeper shell\" ends")
	cmd.MarkFlagsMutuallyExclusive("container", "ttl", "ephemeral")
	cmd.MarkFlagsMutuallyExclusive("container", "sequential")
	jsonFlag(cmd)
	return cmd
}

// parseACLs reads the entries of an --acl flag. It returns nil if there are none.
func parseACLs(texts []string) (acl []znode.ACL, err error) {
	for _, text := range texts {
		var entry znode.ACL
		if err := entry.UnmarshalText([]byte(strings.TrimSpace(text))); err != nil {
			return nil, err
		}
		acl = append(acl, entry)
	}
	return acl, nil
}
