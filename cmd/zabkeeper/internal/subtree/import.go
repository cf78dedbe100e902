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

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Imported counts what Import did.
type Imported struct {
	Created     int      `json:"created"`
	Overwritten int      `json:"overwritten"`
	Kept        int      `json:"kept"` // These existed already, and were not changed.
	Warnings    []string `json:"warnings,omitempty"`
	Ephemerals  int      `json:"ephemerals,omitempty"` // A copy has left these out.
	DryRun      bool     `json:"dry_run,omitempty"`
	Writes      []Write  `json:"writes,omitzero"` // Only a dry run lists them.
}

// An item is a Line, with what the import has done about it.
type item struct {
	Line
	isParent bool
	highest  int64 // The highest sequence number in its children's names, or -1.

	created, overwritten, kept bool
	hasTemporaryACL            bool // Its ACL has a temporary entry for the importer.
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
	if err := im.identify(items); err != nil {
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
	return done, errors.Join(err, im.restoreACLs(context.WithoutCancel(ctx), items))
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
			if found, err := exists(im.Client, above); err != nil {
				return nil, err
			} else if !found {
				return nil, client.Because(client.NoNode, fmt.Errorf("the parent of %s is neither in the export nor on the server: create it first", l.Path))
			}
			byPath[above] = nil
		}
		items[i] = &item{Line: l, highest: -1}
		byPath[l.Path] = items[i]
	}
	return items, nil
}

// identify gives the importer the identity that its temporary ACL entries need, if it has none. A random one gives
// nobody else access. An entry with the scheme auth would come to stand for that identity and lock everybody out, so
// the server is left to refuse such an entry.
func (im importer) identify(items []*item) error {
	namesImporter := func(it *item) bool {
		return slices.ContainsFunc(it.ACL, func(a znode.ACL) bool { return a.ID.Scheme == "auth" })
	}
	if im.Authenticated || !slices.ContainsFunc(items, (*item).blocksChildren) || slices.ContainsFunc(items, namesImporter) {
		return nil
	}
	return im.AddDigest("zabkeeper-import:" + rand.Text())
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

// blocksChildren reports whether the znode's ACL may keep the importer from creating its children.
// Such a znode gets a temporary entry for the importer.
func (it *item) blocksChildren() bool {
	return it.isParent && !slices.ContainsFunc(it.ACL, func(a znode.ACL) bool {
		return a.ID.Scheme == "world" && a.Perms&childPerms == childPerms
	})
}

func (im importer) put(it *item) error {
	n := znode.Node{Path: it.Path, Data: it.Bytes(), ACL: it.ACL, Container: it.Container, TTL: it.TTL}
	if it.blocksChildren() {
		n.ACL = append(slices.Clone(it.ACL), znode.ACL{Perms: childPerms | proto.PermAdmin, ID: proto.ID{Scheme: "auth"}})
	}
	_, err := im.Make(n, false)
	existed := client.CauseOf(err) == client.NodeExists
	if client.CauseOf(err) == client.NoAuth { // A server checks the parent's ACL before it checks whether the znode exists.
		existed, _ = exists(im.Client, it.Path) // If this fails too, the first error stands.
	}
	switch {
	case !existed:
		it.created = err == nil
	case !im.overwrite:
		it.kept = true
		return nil
	default:
		if _, err = im.Set(it.Path, n.Data, -1); err == nil {
			_, err = im.SetACL(it.Path, n.ACL, -1)
		}
		it.overwritten = err == nil
	}
	it.hasTemporaryACL = err == nil && it.blocksChildren()
	return err
}

// restoreACLs removes the importer's temporary entries. It runs after a failed import too.
func (im importer) restoreACLs(ctx context.Context, items []*item) error {
	widened := slices.DeleteFunc(items, func(it *item) bool { return !it.hasTemporaryACL })
	errs := make([]error, len(widened))
	err := client.Each(ctx, len(widened), nil, func(i int) error {
		_, err := im.SetACL(widened[i].Path, widened[i].ACL, -1)
		errs[i] = client.Explain(widened[i].Path+" still has the importer in its ACL", err)
		return nil
	})
	return errors.Join(err, errors.Join(errs...))
}

const (
	maxAdvance   = 1_000_000
	advanceBytes = 256 << 10 // The size of one multi, well below the default of jute.maxbuffer.
)

// advance raises a znode's sequence counter to the value in the export. Otherwise a sequential
// create could pick the name of an imported child, and would then fail every time. Only creating a
// child raises the counter, so each multi creates and deletes a child many times.
func (im importer) advance(ctx context.Context, it *item) error {
	stat, err := im.Stat(it.Path)
	if err != nil {
		return err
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
	pair := []client.Op{client.CreateOp(child, nil, znode.World(proto.PermRead), proto.Persistent, 0), client.DeleteOp(child, -1)}
	for perMulti := max(1, advanceBytes/(2*len(im.ServerPath(child))+100)); behind > 0 && ctx.Err() == nil; behind -= perMulti {
		if err := im.Multi(slices.Repeat(pair, min(behind, perMulti))...); err != nil {
			return client.Explain(it.Path, err)
		}
	}
	return ctx.Err()
}
