package client

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// Walk visits a subtree, with parents before children and siblings in order of name. It leaves out
// /zookeeper if top is the root, and skips znodes that are Unreadable. The tree may change during
// the walk. Containers and TTL nodes look like ordinary znodes, because no server tells a client
// which they are.
func (c *Client) Walk(ctx context.Context, top string, bar *progress.Bar, visit func(znode.Node) error) error {
	if err := c.Sync(top); err != nil {
		return err
	}
	bar.Items("znodes", -1)
	skipped := skips{top: top, unreadable: Unreadable{}}
	var walk func(paths []string) error
	walk = func(paths []string) error {
		for chunk := range slices.Chunk(paths, inFlight) {
			nodes, children := make([]znode.Node, len(chunk)), make([][]string, len(chunk))
			err := Each(ctx, len(chunk), bar, func(i int) (err error) {
				nodes[i], children[i], err = c.read(chunk[i])
				return skipped.pass(chunk[i], err)
			})
			for i, n := range nodes {
				if err == nil && n.Path != "" {
					if err = visit(n); err == nil {
						err = walk(children[i])
					}
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if err := walk([]string{top}); err != nil {
		return err
	}
	return skipped.err()
}

// read returns a znode and the paths of its children.
func (c *Client) read(path string) (n znode.Node, children []string, err error) {
	data, stat, err := c.Get(path)
	if err != nil {
		return n, nil, err
	}
	acl, err := c.ACL(path)
	if err == nil && stat.NumChildren > 0 {
		children, err = c.List(path)
	}
	if err != nil {
		return n, nil, err
	}
	if stat.EphemeralOwner == 0 && slices.ContainsFunc(acl, isMasked) {
		return n, nil, Because(NoAuth, fmt.Errorf("%s: the server hides the digests in its ACL from those without the admin permission", path))
	}
	for i, name := range children {
		children[i] = znode.Child(path, name)
	}
	children = slices.DeleteFunc(children, func(child string) bool { return c.ServerPath(child) == znode.System })
	return znode.Node{Path: path, Data: data, ACL: acl, Stat: stat}, children, nil
}

func isMasked(a znode.ACL) bool { return a.ID.Scheme == "digest" && strings.HasSuffix(a.ID.ID, ":x") }

// Each calls do for each i from 0 to n-1, many at a time, until a call fails or ctx ends.
func Each(ctx context.Context, n int, bar *progress.Bar, do func(i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
		bar.Add(1)
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// Levels returns the paths of a subtree grouped by depth, beginning with top. It includes a znode
// that is Unreadable, but cannot list what is under it.
func (c *Client) Levels(ctx context.Context, top string, bar *progress.Bar) (levels [][]string, err error) {
	bar.Items("listing", -1)
	skipped := skips{top: top, unreadable: Unreadable{}}
	for level := []string{top}; len(level) > 0; {
		children := make([][]string, len(level))
		err := Each(ctx, len(level), bar, func(i int) error {
			names, err := c.List(level[i])
			for _, name := range names {
				children[i] = append(children[i], znode.Child(level[i], name))
			}
			return skipped.pass(level[i], err)
		})
		if err != nil {
			return nil, err
		}
		levels, level = append(levels, level), slices.Concat(children...)
	}
	return levels, skipped.err()
}

// DeleteAll deletes a subtree, once it has listed all of it.
func (c *Client) DeleteAll(ctx context.Context, top string, bar *progress.Bar) error {
	if top == "/" || c.ServerPath(top) == znode.System {
		return fmt.Errorf("%s cannot be deleted", top)
	}
	levels, err := c.Levels(ctx, top, bar)
	if err != nil {
		return fmt.Errorf("nothing was deleted: %w", err)
	}
	bar.Items("deleting", len(slices.Concat(levels...)))
	for _, level := range slices.Backward(levels) {
		err := Each(ctx, len(level), bar, func(i int) error {
			if err := c.Delete(level[i], -1); CauseOf(err) != NoNode {
				return err
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
