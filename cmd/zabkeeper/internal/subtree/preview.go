package subtree

import (
	"context"
	"fmt"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Write is what a dry run would do to one znode.
type Write struct {
	Action string `json:"action"` // create, overwrite or delete
	Path   string `json:"path"`
}

// Apply imports the lines, or in a dry run returns what that would do.
func Apply(ctx context.Context, c *client.Client, lines []Line, overwrite, dryRun bool, bar *progress.Bar) (Imported, error) {
	if dryRun {
		return preview(ctx, c, lines, overwrite, bar)
	}
	done, err := Import(ctx, c, lines, overwrite, bar)
	if err != nil {
		err = fmt.Errorf("after %d of %d znodes: %w", done.Created+done.Overwritten+done.Kept, len(lines), err)
	}
	return done, err
}

func preview(ctx context.Context, c *client.Client, lines []Line, overwrite bool, bar *progress.Bar) (would Imported, err error) {
	if err := c.Sync("/"); err != nil {
		return would, err
	}
	items, err := importer{Client: c}.plan(lines)
	if err != nil {
		return would, err
	}
	bar.Items("checking", len(items))
	err = client.Each(ctx, len(items), bar, func(i int) error {
		found, err := exists(c, items[i].Path)
		items[i].created, items[i].overwritten, items[i].kept = !found, found && overwrite, found && !overwrite
		return err
	})
	would.DryRun, would.Writes = true, []Write{}
	for _, it := range items {
		would.count(it)
		if it.created {
			would.Writes = append(would.Writes, Write{"create", it.Path})
		} else if it.overwritten {
			would.Writes = append(would.Writes, Write{"overwrite", it.Path})
		}
	}
	return would, err
}

// exists reports whether there is a znode, even one that c may not read.
func exists(c *client.Client, path string) (bool, error) {
	found, _, err := c.Exists(path)
	if client.CodeOf(err) == proto.NoAuth {
		return true, nil
	}
	return found, err
}
