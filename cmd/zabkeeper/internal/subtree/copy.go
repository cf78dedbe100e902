package subtree

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Copying holds the flags of "cp".
type Copying struct {
	Recursive, Parents      bool
	Overwrite, KeepExisting bool
	SkipUnreadable, DryRun  bool
	ACL                     []znode.ACL // Unless it is nil, it replaces every ACL.
}

// Copy copies a subtree. It returns both a result and an error if it has skipped unreadable znodes.
//
// It reads everything before it writes anything, so it ends even if the target is inside the source. That cannot
// always be known, since two addresses may lead to one ensemble.
func Copy(ctx context.Context, from, to Place, how Copying, bar *progress.Bar) (*Imported, error) {
	// The target's chroot may be among the znodes to create, so its paths are the server's.
	c, top := to.Client.Unrooted(), to.Client.ServerPath(to.Top)
	parents, err := how.checkTarget(c, top)
	if err != nil {
		return nil, fmt.Errorf("nothing was copied: %w", to.Explain(err))
	}
	lines, ephemerals, skipped := how.collect(ctx, from, bar)
	if client.IsPartial(skipped) && !how.SkipUnreadable {
		return nil, fmt.Errorf("nothing was copied, as --skip-unreadable was not given and %w", skipped)
	} else if skipped != nil && !client.IsPartial(skipped) {
		return nil, fmt.Errorf("nothing was copied: %w", skipped)
	}
	if err := move(lines, top); err != nil {
		return nil, err
	}
	if c.ServerPath(top) == "/" { // A znode called zookeeper must not land on the server's own.
		lines = slices.DeleteFunc(lines, func(l Line) bool { return znode.Within(l.Path, znode.System) })
	}
	done, err := Apply(ctx, c, append(parents, lines...), how.Overwrite, how.DryRun, bar)
	if err != nil {
		return nil, to.Explain(err)
	}
	done.Ephemerals = ephemerals
	for i := len(done.Writes) - 1; i >= 0; i-- {
		var isInside bool
		if done.Writes[i].Path, isInside = to.Client.UserPath(done.Writes[i].Path); !isInside {
			done.Warnings = append(done.Warnings, fmt.Sprintf("it would also create %s, which is above the chroot", done.Writes[i].Path))
			done.Writes = slices.Delete(done.Writes, i, i+1)
		}
	}
	return &done, skipped
}

// checkTarget returns the lines for the target's missing ancestors.
func (how Copying) checkTarget(c *client.Client, top string) (parents []Line, err error) {
	if err := c.Sync(top); err != nil {
		return nil, err
	}
	acl := how.ACL
	if acl == nil {
		acl = znode.World(proto.PermAll)
	}
	for at := top; ; at = path.Dir(at) {
		exists, err := exists(c, at)
		switch {
		case err != nil:
			return nil, err
		case exists && at == top && !how.Overwrite && !how.KeepExisting:
			return nil, client.Because(client.NodeExists, fmt.Errorf("%q exists: name the copy itself, or give --overwrite or --keep-existing", top))
		case exists:
			return parents, nil
		case at != top && !how.Parents:
			return nil, client.Because(client.NoNode, fmt.Errorf("%q does not exist: --parents creates it", at))
		case at != top:
			parents = slices.Insert(parents, 0, lineOf(znode.Node{Path: at, Data: []byte{}, ACL: acl}))
		}
	}
}

func (how Copying) collect(ctx context.Context, from Place, bar *progress.Bar) (lines []Line, ephemerals int, err error) {
	scope := client.Scope{Data: true, ACL: how.ACL == nil, Digests: true}
	err = from.Client.Visit(ctx, from.Top, scope, bar, func(e client.Entry) error {
		switch {
		case e.Refusal != nil:
		case e.Stat.NumChildren > 0 && !how.Recursive:
			return fmt.Errorf("%q has children: give -r", e.Path)
		case e.Stat.EphemeralOwner == 0:
			if how.ACL != nil {
				e.ACL = how.ACL
			}
			lines = append(lines, lineOf(e.Node))
		case e.Depth > 0:
			ephemerals++
		default:
			return fmt.Errorf("%q is ephemeral, and a copy would outlast its session", e.Path)
		}
		return nil
	})
	return lines, ephemerals, err
}
