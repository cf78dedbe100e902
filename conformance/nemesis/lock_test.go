//go:build conformance

package nemesis

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A lock is a queue of ephemeral sequential znodes. The owner of the first znode holds the lock, and the znode's number
// is its fencing token. The holder writes to the parent in a multi that also checks that its own znode still exists.
type lock struct {
	holds  history[hold]
	writes history[guardedWrite]
}

// A hold is the time from when a client saw its znode first in the queue until it sent a release that succeeded. The
// success proves that its session was alive throughout.
type hold struct {
	span
	token int
}

type guardedWrite struct {
	token   int
	version int32
}

func (w *lock) start(r *round, root string) {
	for range 3 {
		r.spawn(shortTimeout, func(c *client) error {
			err := w.contend(r, c, root)
			if errors.Is(err, errExpired) {
				c.forget()
				return nil
			}
			return err
		})
	}
}

func (w *lock) contend(r *round, c *client, root string) error {
	replies, err := c.try(wire.GetChildren(root, false))
	if err != nil {
		return err
	}
	line, prefix := slices.SortedFunc(slices.Values(replies[0].Names), byCounter), fmt.Sprintf("%x-", c.hello.Session)
	switch slices.IndexFunc(line, func(name string) bool { return strings.HasPrefix(name, prefix) }) {
	case -1:
		if replies, err = c.try(wire.Create(path.Join(root, prefix), nil, wire.EphemeralSequential)); err != nil {
			return err
		}
	case 0:
		if r.tally.count(fencedWrites) == 0 || c.rng.IntN(100) == 0 {
			return w.overstay(r, c, path.Join(root, line[0]))
		}
		return w.hold(r, c, path.Join(root, line[0]))
	}
	return expect(replies[0], wire.OK)
}

func (w *lock) hold(r *round, c *client, own string) error {
	h := hold{span{call: r.now()}, counter(own)}
	if _, err := w.write(c, own); err != nil {
		return err
	}
	c.pause()
	h.done = r.now()
	replies, err := c.insist(wire.Delete(own))
	if err != nil {
		return err
	}
	if replies[0].Err == wire.OK {
		w.holds.add(h)
		r.tally.add(lockHolds, 1)
	}
	return expect(replies[0], wire.OK, wire.NoNode)
}

// overstay lets the holder's session expire, as if the holder hung, and goes on writing with its token until well after
// the expiry.
func (w *lock) overstay(r *round, c *client, own string) error {
	c.forget()
	for refusals := 0; refusals < 5 && !r.over(); c.pause() {
		fenced, err := w.write(c, own)
		if err != nil {
			return err
		}
		if fenced {
			refusals++
			r.tally.add(fencedWrites, 1)
		}
	}
	return nil
}

func (w *lock) write(c *client, own string) (fenced bool, err error) {
	replies, err := c.insist(wire.Multi(wire.Req(wire.OpCheck, own, anyVersion), wire.SetData(path.Dir(own), []byte(own))))
	if err != nil {
		return false, err
	}
	if result(replies[0]) != wire.OK {
		return true, expect(replies[0], wire.NoNode)
	}
	w.writes.add(guardedWrite{counter(own), replies[0].Items[1].Stat.Version})
	return false, nil
}

func (w *lock) check(final tree) error {
	return checkLock(w.holds.list, w.writes.list, final[""].stat.Version)
}

func checkLock(holds []hold, writes []guardedWrite, finalVersion int32) error {
	slices.SortFunc(holds, func(a, b hold) int { return cmp.Compare(a.call, b.call) })
	for i := 1; i < len(holds); i++ {
		if a, b := holds[i-1], holds[i]; b.call < a.done {
			return fmt.Errorf("two hold the lock: %+v and %+v", a, b)
		} else if b.token <= a.token {
			return fmt.Errorf("the token does not rise from %+v to %+v", a, b)
		}
	}
	slices.SortFunc(writes, func(a, b guardedWrite) int { return cmp.Compare(a.version, b.version) })
	var last guardedWrite
	for _, next := range writes {
		if next.version == last.version || next.version > finalVersion {
			return fmt.Errorf("a write of version %d is lost", next.version)
		}
		if next.token < last.token {
			return fmt.Errorf("%+v was not fenced off after %+v", next, last)
		}
		last = next
	}
	return nil
}

func TestLockChecker(t *testing.T) {
	for name, c := range map[string]struct {
		holds  []hold
		writes []guardedWrite
		want   string
	}{
		"in turn":             {[]hold{{span{3, 4}, 1}, {span{1, 2}, 0}}, []guardedWrite{{1, 3}, {0, 1}, {0, 2}}, ""},
		"two holders":         {[]hold{{span{1, 3}, 0}, {span{2, 4}, 1}}, nil, "two hold"},
		"a token twice":       {[]hold{{span{1, 2}, 1}, {span{3, 4}, 1}}, nil, "does not rise"},
		"an old token writes": {nil, []guardedWrite{{1, 1}, {0, 2}}, "not fenced"},
		"a version twice":     {nil, []guardedWrite{{0, 1}, {1, 1}}, "is lost"},
		"the last is lost":    {nil, []guardedWrite{{0, 4}}, "is lost"},
	} {
		wantVerdict(t, name, checkLock(c.holds, c.writes, 3), c.want)
	}
}
