package acl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Znode is a path with its list.
type Znode struct {
	Path     string      `json:"path"`
	ACL      []znode.ACL `json:"acl"`
	Aversion int32       `json:"aversion"`
}

// Read returns the list of a znode, or those of a subtree in order of path. The subtree of / is without /zookeeper, whose
// lists say who is an administrator. With an error that is client.Unreadable, it also returns all that it could read.
func Read(ctx context.Context, c *client.Client, top string, recursive bool, bar *progress.Bar) ([]Znode, error) {
	if err := c.Sync(top); err != nil {
		return nil, err
	}
	paths, unreadable := []string{top}, client.Unreadable{}
	if recursive {
		levels, err := c.Levels(ctx, top, bar)
		if skipped, partial := errors.AsType[client.Unreadable](err); partial {
			unreadable = skipped
		} else if err != nil {
			return nil, err
		}
		paths = slices.Sorted(slices.Values(slices.Concat(levels...)))
	}
	if c.ServerPath(top) == "/" {
		paths = slices.DeleteFunc(paths, func(path string) bool { return znode.Within(path, znode.System) })
	}
	found, errs := make([]Znode, len(paths)), make([]error, len(paths))
	bar.Items("reading", len(paths))
	err := client.Each(ctx, len(paths), bar, func(i int) error {
		list, stat, err := c.GetACL(paths[i])
		switch cause := client.CauseOf(err); {
		case err == nil:
			found[i] = Znode{paths[i], list, stat.Aversion}
		case i > 0 && cause == client.NoAuth:
			errs[i] = err
		case i == 0 || cause != client.NoNode:
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, err := range errs {
		if err != nil {
			unreadable[paths[i]] = err
		}
	}
	found = slices.DeleteFunc(found, func(z Znode) bool { return z.Path == "" })
	if len(unreadable) > 0 {
		return found, client.Because(client.NoAuth, unreadable)
	}
	return found, nil
}

// A Change gives a znode or a subtree a new list.
type Change struct {
	Path      string
	ACL       []znode.ACL
	Recursive bool
	Aversion  int32 // -1 matches any.
	Force     bool  // It goes on where the caller seems to lose or lack the admin permission.
}

// Plan returns the znodes whose lists differ from the new one, and how many have it already. It writes nothing.
func (ch Change) Plan(ctx context.Context, c *client.Client, bar *progress.Bar) (differ []Znode, same int, err error) {
	all, err := Read(ctx, c, ch.Path, ch.Recursive, bar)
	if err != nil {
		return nil, 0, err
	}
	if ch.Aversion != -1 && ch.Aversion != all[0].Aversion {
		return nil, 0, client.Because(client.BadVersion, fmt.Errorf("%s: version conflict: its aversion is %d", ch.Path, all[0].Aversion))
	}
	differ = slices.DeleteFunc(slices.Clone(all), func(z Znode) bool { return slices.Equal(z.ACL, ch.ACL) })
	if !ch.Force && len(differ) > 0 {
		err = ch.guard(c, differ)
	}
	return differ, len(all) - len(differ), err
}

func (ch Change) guard(c *client.Client, znodes []Znode) error {
	me, err := callerOf(c)
	if err != nil {
		return err
	}
	var foreign []string
	for _, z := range znodes {
		if !me.administers(z.ACL) {
			foreign = append(foreign, znode.Quoted(z.Path))
		}
	}
	const named = 5
	if len(foreign) > named {
		foreign = append(foreign[:named], fmt.Sprintf("and %d more", len(foreign)-named))
	}
	opensConfig := slices.ContainsFunc(znodes, func(z Znode) bool { return c.ServerPath(z.Path) == znode.System+"/config" }) &&
		slices.ContainsFunc(ch.ACL, func(a znode.ACL) bool {
			return a.ID.Scheme == "world" && a.Perms&(proto.PermWrite|proto.PermAdmin) != 0
		})
	switch {
	case len(foreign) > 0:
		return client.Because(client.NoAuth, fmt.Errorf("you lack the admin permission on %s; credentials go in %s or --auth-file, "+
			"and --force tries all the same, as under skipACL", strings.Join(foreign, ", "), client.AuthVariable))
	case !me.administers(ch.ACL):
		return errors.New("the new ACL gives none of your identities the admin permission, so you could not change it again; " +
			"log in as one that it names, add an entry such as auth::cdrwa, or give --force")
	case opensConfig:
		return errors.New("with that ACL on /zookeeper/config everyone could be an administrator; give --force if that is meant")
	}
	return nil
}

// Apply sets the lists that Plan has found to differ, and returns how many it has set. It goes from the leaves up, so that if
// it breaks off, the caller can still list the way down to the znodes that are left.
func (ch Change) Apply(ctx context.Context, c *client.Client, znodes []Znode, bar *progress.Bar) (int, error) {
	var levels [][]string
	for _, z := range znodes {
		depth := strings.Count(strings.TrimSuffix(z.Path, "/"), "/")
		levels = append(levels, make([][]string, max(0, depth+1-len(levels)))...)
		levels[depth] = append(levels[depth], z.Path)
	}
	bar.Items("setting", len(znodes))
	var set atomic.Int64
	for _, level := range slices.Backward(levels) {
		err := client.Each(ctx, len(level), bar, func(i int) error {
			_, err := c.SetACL(level[i], ch.ACL, ch.Aversion)
			if err == nil {
				set.Add(1)
			} else if client.CauseOf(err) == client.NoNode && level[i] != ch.Path {
				return nil
			}
			return err
		})
		if err != nil {
			return int(set.Load()), err
		}
	}
	return int(set.Load()), nil
}
