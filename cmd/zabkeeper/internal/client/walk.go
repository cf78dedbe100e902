package client

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// Walk visits the znodes of a subtree that it may read in full, in the order of a Walker. It leaves out /zookeeper if
// top is the root.
func (c *Client) Walk(ctx context.Context, top string, bar *progress.Bar, visit func(znode.Node) error) error {
	return c.Visit(ctx, top, Scope{Data: true, ACL: true, Digests: true}, bar, func(e Entry) error {
		if e.Refusal != nil {
			return nil
		}
		return visit(e.Node)
	})
}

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

// LevelsToDelete is Levels for a subtree that must be known in full.
func (c *Client) LevelsToDelete(ctx context.Context, top string, bar *progress.Bar) ([][]string, error) {
	if top == "/" || c.ServerPath(top) == znode.System {
		return nil, fmt.Errorf("%s cannot be deleted", top)
	}
	levels, err := c.Levels(ctx, top, bar)
	if err != nil {
		return nil, fmt.Errorf("nothing was deleted: %w", err)
	}
	return levels, nil
}

// DeleteAll deletes a subtree, once it has listed all of it.
func (c *Client) DeleteAll(ctx context.Context, top string, bar *progress.Bar) error {
	levels, err := c.LevelsToDelete(ctx, top, bar)
	if err != nil {
		return err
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
