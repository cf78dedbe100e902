package subtree

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Imported is what Import did.
type Imported struct {
	Created     int      `json:"created"`
	Overwritten int      `json:"overwritten"`
	Kept        int      `json:"kept"` // They existed, and are as they were.
	Warnings    []string `json:"warnings,omitempty"`
}

// An item is a Line, and what has become of it.
type item struct {
	Line
	isParent bool
	highest  int64 // Of the sequence numbers in its children's names; -1 if none.

	created, overwritten, kept bool
	lent                       bool // Its ACL has an entry for the importer.
}

type importer struct {
	*client.Client
	overwrite bool
}

// Import creates the znodes that Read returned, a level at a time.
func Import(ctx context.Context, c *client.Client, lines []Line, overwrite bool, bar *progress.Bar) (done Imported, err error) {
	im := importer{c, overwrite}
	items, err := im.plan(lines)
	if err != nil {
		return done, err
	}
	levels := map[int][]*item{}
	for _, it := range items {
		depth := strings.Count(strings.TrimSuffix(it.Path, "/"), "/")
		levels[depth] = append(levels[depth], it)
	}
	bar.Items("importing", len(items))
	for _, depth := range slices.Sorted(maps.Keys(levels)) {
		if level := levels[depth]; err == nil {
			err = client.Each(ctx, len(level), bar, func(i int) error { return im.put(level[i]) })
		}
	}
	for _, it := range items {
		if err == nil && it.highest >= 0 {
			if err := im.advance(ctx, it); err != nil {
				done.Warnings = append(done.Warnings, fmt.Sprintf("new sequential children of %s may take or precede the names of old ones: %v", it.Path, err))
			}
		}
		done.count(it)
	}
	return done, errors.Join(err, im.giveBack(context.WithoutCancel(ctx), items))
}

func (done *Imported) count(it *item) {
	switch {
	case it.created:
		done.Created++
	case it.overwritten:
		done.Overwritten++
	case it.kept:
		done.Kept++
	}
}

// plan checks that every parent is in the export or on the server.
func (im importer) plan(lines []Line) ([]*item, error) {
	items := make([]*item, len(lines))
	byPath := map[string]*item{}
	for i, l := range lines {
		above := path.Dir(l.Path)
		if parent, known := byPath[above]; parent != nil {
			parent.isParent = true
			if n := sequenceOf(l.Path); n < int64(parent.Sequence) {
				parent.highest = max(parent.highest, n)
			}
		} else if !known {
			if exists, _, err := im.Exists(above); err != nil {
				return nil, client.Explain(above, err)
			} else if !exists {
				return nil, client.Because(client.NoNode, fmt.Errorf("the parent of %s is neither in the export nor on the server: create it first", l.Path))
			}
			byPath[above] = nil
		}
		items[i] = &item{Line: l, highest: -1}
		byPath[l.Path] = items[i]
	}
	if !im.Authenticated && slices.ContainsFunc(items, (*item).shutsOut) {
		// An identity that nobody else has, so that lending opens nothing.
		return items, client.Explain("authenticating", im.AddAuth("digest", []byte("zabkeeper-import:"+rand.Text())))
	}
	return items, nil
}

// sequenceOf returns the number that a sequential name ends in, or -1.
func sequenceOf(path string) int64 {
	n, err := strconv.ParseUint(path[max(0, len(path)-10):], 10, 63)
	if err != nil {
		return -1
	}
	return int64(n)
}

const childPerms = proto.PermCreate | proto.PermDelete

// shutsOut reports whether the ACL may keep the importer from making the children.
func (it *item) shutsOut() bool {
	return it.isParent && !slices.ContainsFunc(it.ACL, func(a znode.ACL) bool {
		return a.ID.Scheme == "world" && a.Perms&childPerms == childPerms
	})
}

func (im importer) put(it *item) error {
	n := znode.Node{Path: it.Path, Data: it.Bytes(), ACL: it.ACL, Container: it.Container, TTL: it.TTL}
	if it.shutsOut() {
		n.ACL = append(slices.Clone(it.ACL), znode.ACL{Perms: childPerms | proto.PermAdmin, ID: proto.ID{Scheme: "auth"}})
	}
	_, err := im.Make(n, false)
	if errors.Is(err, zk.ErrNoAuth) { // That is checked before whether the znode exists.
		if exists, _, existsErr := im.Exists(it.Path); exists && existsErr == nil {
			err = zk.ErrNodeExists
		}
	}
	switch {
	case !errors.Is(err, zk.ErrNodeExists):
		it.created = err == nil
	case !im.overwrite:
		it.kept = true
		return nil
	default:
		if _, err = im.Set(it.Path, n.Data, -1); err == nil {
			_, err = im.SetACL(it.Path, client.ACLs(n.ACL), -1)
		}
		it.overwritten, err = err == nil, client.Explain(it.Path, err)
	}
	it.lent = err == nil && it.shutsOut()
	return err
}

// giveBack sets the true ACLs, after a failure too.
func (im importer) giveBack(ctx context.Context, items []*item) error {
	lent := slices.DeleteFunc(items, func(it *item) bool { return !it.lent })
	errs := make([]error, len(lent))
	err := client.Each(ctx, len(lent), nil, func(i int) error {
		_, err := im.SetACL(lent[i].Path, client.ACLs(lent[i].ACL), -1)
		errs[i] = client.Explain(lent[i].Path+" still has the importer in its ACL", err)
		return nil
	})
	return errors.Join(err, errors.Join(errs...))
}

const (
	maxAdvance   = 1_000_000
	advanceBytes = 256 << 10 // Of one multi; well below jute.maxbuffer's default.
)

// advance brings a znode's sequence up to the export's. Otherwise a sequential
// create would run into an imported name, and fail for ever. Only creating a
// child raises it, so each multi creates and deletes one many times.
func (im importer) advance(ctx context.Context, it *item) error {
	_, stat, err := im.Exists(it.Path)
	if err != nil {
		return client.Explain(it.Path, err)
	}
	next := int(uint32(stat.Cversion+stat.NumChildren) / 2)
	behind := int(it.Sequence) - next
	if int64(next) > it.highest && !it.created {
		return nil
	}
	if behind > maxAdvance {
		return fmt.Errorf("its sequence is %d behind, and an import makes up for at most %d", behind, maxAdvance)
	}
	child := znode.Child(it.Path, "zabkeeper-import")
	pair := []any{&zk.CreateRequest{Path: child, Acl: zk.WorldACL(zk.PermRead)}, &zk.DeleteRequest{Path: child, Version: -1}}
	for perMulti := max(1, advanceBytes/(2*len(child)+100)); behind > 0 && ctx.Err() == nil; behind -= perMulti {
		if _, err := im.Multi(slices.Repeat(pair, min(behind, perMulti))...); err != nil {
			return client.Explain(it.Path, err)
		}
	}
	return ctx.Err()
}
