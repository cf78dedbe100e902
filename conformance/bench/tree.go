package main

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A tree is a set of numbered znodes. Each always holds the same value, which begins with its number, so any read can
// be checked. With -vary it holds more or less of that value.
type tree struct {
	path      string
	valueSize int
}

// hotZnodes is the size of the trees that -shrink leaves alone.
const hotZnodes = 256

var (
	hot    = tree{"/hot/node-" + znodePlaceholder, 100}
	bulky  = tree{"/bulky/node-" + znodePlaceholder, 10_000}
	filler = tree{"/filler/node-" + znodePlaceholder, 2000} // Writes to it bring a snapshot closer.
	flat   = tree{"/flat/node-" + znodePlaceholder, 100}
	// A path is 70 bytes. Most of it is the last name, which no server can share between znodes.
	large = tree{"/large/application-" + parentPlaceholder + "/instance-" + znodePlaceholder + "-of-a-service-in-some-region", 100}
)

func (t tree) root() string { return "/" + strings.Split(t.path, "/")[1] }

func (t tree) value() []byte {
	return []byte(znodePlaceholder + strings.Repeat("abcdefghijklmnopqrstuvwxyz", t.valueSize/26+1))[:t.valueSize]
}

func (t tree) get(watch bool) *form {
	return newForm(wire.GetData(t.path, watch), t.value()).withStat(t.valueSize)
}

func (t tree) set() *form { return newForm(wire.SetData(t.path, t.value())).withStat(t.valueSize) }

// varied returns the forms of set for all lengths within half of the usual one, and a form of get that accepts them.
func (t tree) varied() (get *form, sets []*form) {
	shortest, longest := t.valueSize/2, t.valueSize*3/2
	for size := shortest; size <= longest; size++ {
		sets = append(sets, tree{t.path, size}.set())
	}
	get = tree{t.path, longest}.get(false)
	get.slack = longest - shortest
	return get, sets
}

// setZnode returns the request of set for one znode, for use outside a pipe.
func (t tree) setZnode(znode int) wire.Request {
	return wire.SetData(fill(t.path, znode), []byte(fill(string(t.value()), znode)))
}

func (t tree) create(flags int) *form { return newForm(wire.Create(t.path, t.value(), flags), t.path) }

func (t tree) delete() *form { return newForm(wire.Delete(t.path)) }

// changed returns the form of the event from a watch that get has set.
func (t tree) changed() *form {
	const connected = 3
	return &form{head: newTemplate(wire.Append(nil, int32(wire.DataChanged), connected, t.path))}
}

// multi creates a sibling of the znode, writes the znode, and deletes the sibling.
func (t tree) multi() *form {
	sibling := t.path + "-lock"
	req := wire.Multi(wire.Create(sibling, t.value(), wire.Persistent), wire.SetData(t.path, t.value()), wire.Delete(sibling))
	return newForm(req, int32(wire.OpCreate), false, 0, sibling, int32(wire.OpSetData), false, 0).
		withStat(t.valueSize, int32(wire.OpDelete), false, 0, -1, true, -1)
}

// listing returns the form of getChildren on a flat tree's root. A server may list the children in any order, so the
// order is taken from one reply that is checked in full.
func (t tree) listing(addr string, n int) (*form, error) {
	req := wire.Req(wire.OpGetChildren, t.root(), false)
	replies, err := perform(addr, req)
	if err != nil {
		return nil, err
	}
	names := replies[0].Names
	if len(names) != n {
		return nil, fmt.Errorf("%s has %d children, not %d", t.root(), len(names), n)
	}
	for i, name := range slices.Sorted(slices.Values(names)) {
		if want := fill(path.Base(t.path), i); name != want {
			return nil, fmt.Errorf("%s has the child %s in place of %s", t.root(), name, want)
		}
	}
	return newForm(req, names), nil
}

// makeParents creates all ancestors of the first n znodes.
func (t tree) makeParents(addr string, n int) error {
	reqs := []wire.Request{wire.Create(t.root(), nil, wire.Persistent)}
	for znode := 0; znode < n && strings.Contains(t.path, parentPlaceholder); znode += perParent {
		reqs = append(reqs, wire.Create(fill(path.Dir(t.path), znode), nil, wire.Persistent))
	}
	_, err := perform(addr, reqs...)
	return err
}

// grow starts the servers and creates the tree with n znodes, unless an earlier row has.
func (c *cluster) grow(t tree, n int) error {
	if err := c.serve(); err != nil {
		return err
	}
	if _, ok := c.znodes[t]; ok {
		return nil
	}
	c.znodes[t] = n
	if err := t.makeParents(c.addrs()[0], n); err != nil || n == 0 { // A total of 0 would mean a sweep without end.
		return err
	}
	creates := sweep(t.create(wire.Persistent), n)
	if c.shuffle {
		creates = creates.shuffled()
	}
	if err := creates.complete(c.addrs()[:1]); err != nil {
		return err
	}
	var err error
	c.grownAt, err = c.zxid()
	return errors.Join(err, c.synchronize())
}

// zxid returns the last that the first server has applied.
func (c *cluster) zxid() (int64, error) {
	replies, err := perform(c.addrs()[0], wire.Exists("/", false))
	return at(replies, 0).Zxid, err
}

// synchronize returns when every server has applied all that was written: opening a session is a write.
func (c *cluster) synchronize() error {
	for _, addr := range c.addrs() {
		if _, err := perform(addr); err != nil {
			return err
		}
	}
	return nil
}

// holds checks that a server has n znodes of the large tree, and the last one's data.
func holds(addr string, n int) error {
	get, _ := large.varied()
	last := workload{conns: 1, inFlight: 1, total: 1, plan: func(int, int) (*form, int) { return get, n - 1 }}
	if err := last.complete([]string{addr}); err != nil {
		return err
	}
	return hasDescendants(addr, large.root(), n+(n+perParent-1)/perParent)
}

func hasDescendants(addr, root string, want int) error {
	replies, err := perform(addr, wire.Req(wire.OpGetAllChildrenNumber, root))
	if err == nil && int(replies[0].Number) != want {
		return fmt.Errorf("%s has %d descendants, not %d", root, replies[0].Number, want)
	}
	return err
}
