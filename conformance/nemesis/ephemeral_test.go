//go:build conformance

package nemesis

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// ephemerals is the workload in which sessions each own a znode, work for a while, and then close or fall silent.
// Another client keeps listing the znodes. That no ephemeral is left at the end is checked for all workloads by
// round.finalTree.
type ephemerals struct {
	lives    history[life]
	listings []listing
}

// A life is what the owner of an ephemeral knows about its session. A time is zero if that event did not happen.
type life struct {
	name    string
	created time.Duration // when the create was answered
	renewed time.Duration // the latest time from which the leader must count the timeout
	alive   time.Duration // when the last write that succeeded was sent
	close   span          // close.done is set only if the close was acknowledged
}

// A listing shows the state at some moment of its span.
type listing struct {
	span
	names []string
}

// A leader hears that a session was renewed on a follower only when it next pings that follower. The test takes a
// renewal for reported once this many later writes, each after a pause, have gone through the same follower.
const writesUntilReported = 20

func (w *ephemerals) start(r *round, root string) {
	for first := range 3 {
		turn := first
		r.spawn(longTimeout, func(c *client) error {
			turn++
			return w.live(r, c, root, turn%2 == 0)
		})
	}
	r.spawn(longTimeout, func(c *client) error {
		call := r.now()
		replies, err := c.try(barrier(), wire.GetChildren(root, false))
		if err != nil {
			return err
		}
		w.listings = append(w.listings, listing{span{call, r.now()}, replies[1].Names})
		r.tally.add(listings, 1)
		return expect(replies[1], wire.OK)
	})
}

func (w *ephemerals) live(r *round, c *client, root string, closes bool) error {
	s := c.another(shortTimeout)
	defer s.disconnect()
	l := &life{name: fmt.Sprintf("%d-%d", c.id, r.now()), renewed: r.now()}
	replies, err := s.try(wire.Create(path.Join(root, l.name), nil, wire.Ephemeral))
	if err != nil {
		return unlessExpired(err)
	}
	if err := expect(replies[0], wire.OK); err != nil {
		return err
	}
	l.created = r.now()
	defer func() { w.lives.add(*l) }()

	if err := l.work(r, c, s, root); err != nil {
		return unlessExpired(err)
	}
	if !closes {
		r.tally.add(silentOwners, 1)
		return nil
	}
	l.close.call = r.now()
	if _, err := s.insist(closeSession()); err != nil {
		return unlessExpired(err)
	}
	l.close.done = r.now()
	r.tally.add(closedOwners, 1)
	return nil
}

// work keeps writing for up to twice the session timeout, so that some sessions survive only because they are renewed.
func (l *life) work(r *round, c *client, s *session, root string) error {
	var sent []time.Duration // on this connection
	for until := r.now() + time.Duration(c.rng.Int64N(int64(2*shortTimeout))); r.now() < until && !r.over(); c.pause() {
		call, resumes := r.now(), s.conn == nil
		replies, err := s.try(wire.SetData(root, nil))
		if transient(err) {
			continue
		} else if err != nil {
			return err
		}
		if err := expect(replies[0], wire.OK); err != nil {
			return err
		}
		l.alive = call
		if resumes {
			l.renewed, sent = call, nil
		}
		sent = append(sent, call)
		if len(sent) > writesUntilReported {
			l.renewed, sent = sent[0], sent[1:]
		}
	}
	return nil
}

func unlessExpired(err error) error {
	if errors.Is(err, errExpired) {
		return nil
	}
	return err
}

func (w *ephemerals) check(tree) error { return checkEphemerals(w.lives.list, w.listings) }

// checkEphemerals checks the listings against the lives of the sessions. The listings must have been made one after
// another.
func checkEphemerals(lives []life, listings []listing) error {
	for _, l := range lives {
		gone := false
		for _, at := range listings {
			if at.call < l.created {
				continue
			}
			there, closing := slices.Contains(at.names, l.name), l.close.call != 0 && l.close.call < at.done
			switch {
			case there && gone:
				return fmt.Errorf("%+v is back at %+v", l, at.span)
			case there && l.close.done != 0 && l.close.done < at.call:
				return fmt.Errorf("%+v outlives its session at %+v", l, at.span)
			case !there && at.done < l.alive:
				return fmt.Errorf("%+v is gone before its session at %+v", l, at.span)
			case !there && !closing && at.done < l.renewed+shortTimeout:
				return fmt.Errorf("%+v is gone before its timeout at %+v", l, at.span)
			}
			gone = !there
		}
	}
	return nil
}

func TestEphemeralChecker(t *testing.T) {
	const late = 10 * shortTimeout
	with := func(at time.Duration) listing { return listing{span{at, at + 1}, []string{"e"}} }
	empty := func(at time.Duration) listing { return listing{span: span{at, at + 1}} }
	silent := life{name: "e", created: 10, renewed: 5, alive: 20}
	closed, working := silent, silent
	closed.close, working.alive = span{30, 40}, 2*late
	for name, c := range map[string]struct {
		life     life
		listings []listing
		want     string
	}{
		"it expires":          {silent, []listing{empty(1), with(15), empty(late)}, ""},
		"it is closed":        {closed, []listing{with(15), empty(35), empty(50)}, ""},
		"it expires early":    {silent, []listing{empty(shortTimeout)}, "before its timeout"},
		"it goes too soon":    {closed, []listing{empty(25)}, "before its timeout"},
		"its session goes on": {working, []listing{empty(late)}, "before its session"},
		"it survives a close": {closed, []listing{with(50)}, "outlives"},
		"it comes back":       {silent, []listing{empty(late), with(late + 5)}, "is back"},
	} {
		wantVerdict(t, name, checkEphemerals([]life{c.life}, c.listings), c.want)
	}
}
