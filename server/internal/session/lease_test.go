package session

import (
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/zab"
)

func TestAClientDoubtsWithinTheGraceEvenIfClocksDrift(t *testing.T) {
	for timeout := 10 * time.Millisecond; timeout < time.Hour; timeout += timeout / 7 {
		doubtsAfter := LeaseLength(timeout) + timeout*2/3
		if slow := doubtsAfter + doubtsAfter/25; slow >= grace(timeout) {
			t.Errorf("with a timeout of %v, a client may doubt after %v, and the grace is %v", timeout, slow, grace(timeout))
		}
		if timeout >= 3*time.Second && grace(timeout) != timeout {
			t.Errorf("a timeout of %v is lengthened to %v", timeout, grace(timeout))
		}
	}
}

func TestASessionOutlastsTheLeaseOfItsServer(t *testing.T) {
	const link, timeout = zab.Link(7), 4 * time.Second
	for name, c := range map[string]struct {
		contact zab.Contact
		lost    bool
		expires time.Duration
	}{
		"its server has reported all of the silence": {contact: zab.Contact{Echoed: timeout + 1, Heard: timeout + 1}, expires: timeout},
		"its server has gone silent":                 {contact: zab.Contact{Echoed: time.Second, Heard: 2 * time.Second}, expires: 2*time.Second + timeout},
		"its server's link is lost":                  {contact: zab.Contact{Heard: 3 * time.Second}, lost: true, expires: 3*time.Second + timeout},
	} {
		now := &clock.Clock{}
		table := NewTable(now, time.Second)
		table.Lead(nil, true)
		table.Open(link, 1, timeout, &peer.Identity{})
		if c.lost {
			table.Lost(link, c.contact.Heard)
		}
		contact := func(l zab.Link) (zab.Contact, bool) { return c.contact, l == link && !c.lost }
		for at, want := range map[time.Duration][]proto.SessionID{c.expires: nil, c.expires + 1: {1}} {
			now.Elapsed = at
			if got := table.Overdue(contact); !slices.Equal(got, want) {
				t.Errorf("%s: at %v, %v are overdue, want %v", name, at, got, want)
			}
		}
	}
}

func TestAClaimDoesNotUndoALaterMove(t *testing.T) {
	const held, movedTo, move = zab.Link(1), zab.Link(2), proto.Zxid(9)
	s := peer.Session{ID: 1, Timeout: 4000}
	for applied, owner := range map[proto.Zxid]zab.Link{move - 1: movedTo, move: held} {
		table := NewTable(&clock.Clock{}, time.Second)
		table.Lead(map[proto.SessionID]int32{s.ID: s.Timeout}, true)
		table.Resume(movedTo, s, &peer.Identity{})
		table.Moved(s.ID, move)
		table.Claim(held, peer.Held{Sessions: []peer.Session{s}, Applied: applied})
		if code, _ := table.CheckWrite(owner, s.ID, false); code != proto.OK {
			t.Errorf("after a claim at %v, a write by link %d gives %d", applied, owner, code)
		}
	}
}
