//go:build conformance

package nemesis

import (
	"errors"
	"fmt"
	"path"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A set is the children of a znode, which are added in pipelined batches and never removed.
type set struct {
	batches history[batch]
	listed  map[string]bool // all that a reader has ever seen
}

type batch struct {
	names []string
	zxids []int64 // the zxids of the acknowledged creates, which are the first in names
}

func (w *set) start(r *round, root string) {
	for range 2 {
		r.spawn(longTimeout, func(c *client) error { return w.add(r, c, root) })
	}
	w.listed = map[string]bool{}
	r.spawn(longTimeout, func(c *client) error {
		replies, err := c.try(wire.GetChildren(root, false))
		if err != nil {
			return err
		}
		for _, name := range replies[0].Names {
			w.listed[name] = true
		}
		for range 5 {
			c.pause()
		}
		return expect(replies[0], wire.OK)
	})
}

func (w *set) add(r *round, c *client, root string) error {
	var b batch
	var reqs []wire.Request
	for i := range 1 + c.rng.IntN(4) {
		b.names = append(b.names, fmt.Sprintf("%d-%d-%d", c.id, r.now(), i))
		reqs = append(reqs, wire.Create(path.Join(root, b.names[i]), nil, wire.Persistent))
	}
	replies, err := c.try(reqs...)
	if errors.Is(err, errUnsent) {
		return err
	}
	for _, reply := range replies {
		if err := expect(reply, wire.OK); err != nil {
			return err
		}
		b.zxids = append(b.zxids, reply.Zxid)
	}
	w.batches.add(b)
	r.tally.add(setAdds, len(replies))
	r.tally.add(unknownWrites, len(reqs)-len(replies))
	return err
}

func (w *set) check(final tree) error { return checkSet(w.batches.list, w.listed, final) }

func checkSet(batches []batch, listed map[string]bool, final tree) error {
	sent := map[string]bool{"": true}
	for _, b := range batches {
		for i, name := range b.names {
			sent[name] = true
			node, kept := final[name]
			switch {
			case i < len(b.zxids) && !kept:
				return fmt.Errorf("%s was acknowledged at zxid %#x, and is lost", name, b.zxids[i])
			case i < len(b.zxids) && node.stat.Czxid != b.zxids[i]:
				return fmt.Errorf("%s has moved from zxid %#x to %#x", name, b.zxids[i], node.stat.Czxid)
			case i > 0 && kept:
				if earlier, ok := final[b.names[i-1]]; !ok || earlier.stat.Czxid >= node.stat.Czxid {
					return fmt.Errorf("%s has overtaken %s", name, b.names[i-1])
				}
			}
		}
	}
	for name := range listed {
		if _, kept := final[name]; !kept {
			return fmt.Errorf("%s was read, and is lost", name)
		}
	}
	for name := range final {
		if !sent[name] {
			return fmt.Errorf("%s was never sent", name)
		}
	}
	return nil
}

func TestSetChecker(t *testing.T) {
	at := func(zxid int64) znode { return znode{stat: wire.Stat{Czxid: zxid}} }
	batches := []batch{{[]string{"a", "b", "c"}, []int64{1}}}
	for name, c := range map[string]struct {
		listed string
		final  tree
		want   string
	}{
		"those in doubt are dropped": {"a", tree{"a": at(1)}, ""},
		"those in doubt are kept":    {"c", tree{"a": at(1), "b": at(2), "c": at(3)}, ""},
		"a lost write":               {"a", tree{}, "was acknowledged"},
		"a write made again":         {"a", tree{"a": at(2)}, "has moved"},
		"a gap":                      {"a", tree{"a": at(1), "c": at(3)}, "overtaken"},
		"a swap":                     {"a", tree{"a": at(1), "b": at(3), "c": at(2)}, "overtaken"},
		"a dirty read":               {"b", tree{"a": at(1)}, "was read"},
		"a stranger":                 {"a", tree{"a": at(1), "x": at(2)}, "never sent"},
	} {
		wantVerdict(t, name, checkSet(batches, map[string]bool{c.listed: true}, c.final), c.want)
	}
}
