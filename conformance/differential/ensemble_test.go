//go:build conformance

package differential

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// Any member may win an election, so sessions choose their server by role and not by id. A standalone server counts as
// a leader.
const leader = 0

var roleNames = []string{"the leader", "follower A", "follower B"}

// servers is one server or three, all of one kind.
type servers struct {
	kind    harness.Kind
	members harness.Ensemble // By role.
	epoch   int64
}

func deploy(t *testing.T, kind harness.Kind, c configuration) *servers {
	if !c.ensemble {
		return &servers{kind: kind, members: harness.Ensemble{harness.Serve(t, kind, c.harness())}}
	}
	s := &servers{kind: kind, members: harness.ServeEnsemble(t, c.harness(), kind, kind, kind)}
	harness.Check(t, s.learnRoles())
	return s
}

func (s *servers) learnRoles() error {
	elected, err := s.members.Leader()
	if err != nil {
		return err
	}
	i := slices.Index(s.members, elected)
	s.members[leader], s.members[i] = elected, s.members[leader]
	zxid, err := s.leadersZxid()
	s.epoch = zxid >> 32
	return err
}

func (s *servers) leadersZxid() (int64, error) {
	answer, err := s.members[leader].Word("srvr")
	shown := regexp.MustCompile(`Zxid: (\w+)`).FindStringSubmatch(answer)
	if shown == nil {
		return 0, errors.Join(err, fmt.Errorf("srvr answers %q", answer))
	}
	return strconv.ParseInt(shown[1], 0, 64)
}

// crashLeader ends every connection and local session. In ZabKeeper that takes the followers too, which is a
// deliberate difference: package continuity tests what they do when only the leader is lost.
func (s *servers) crashLeader() error {
	before, crash := s.epoch, s.members.CrashLeader
	if s.kind == harness.ZabKeeper {
		crash = s.members.CrashAll
	}
	if err := crash(s.kind); err != nil {
		return err
	}
	if err := s.learnRoles(); err != nil {
		return err
	}
	if s.epoch <= before {
		return fmt.Errorf("%s leads in epoch %d after epoch %d", s.kind, s.epoch, before)
	}
	return nil
}

// handshake retries when a member turns the client away, which a member does if it is behind the client. An Apache
// follower that has yet to apply a session's close also drops, unanswered, the connection that is resuming that session
// (FinalRequestProcessor.applyRequest).
func (s *servers) handshake(role int, h wire.Hello) (c *wire.Conn, got wire.Hello, err error) {
	mayBeBehind := h.LastZxid > 0 || h.Session != 0 && role != leader && s.kind != harness.ZabKeeper
	refused := harness.Poll(func() error {
		c, got, err = wire.Connect(s.members[role].Addr, h)
		if len(s.members) > 1 && mayBeBehind && errors.Is(err, wire.ErrClosed) {
			return err
		}
		return nil
	})
	if refused != nil {
		err = refused
	}
	return c, got, err
}

// crashLeaders kills and restarts the leader of each side. Every member must close its clients.
func (r *run) crashLeaders() {
	r.pingAll()
	for _, s := range r.sides() {
		harness.Check(r.t, s.crashLeader())
	}
	r.alignEpochs()
	for i := range sessions {
		if r.attached(i) {
			r.leftAt[i] = r.lastZxid
			r.compare(fmt.Sprintf("s%d loses the leader", i), r.apache.receive(i, 0, true), r.zabkeeper.receive(i, 0, true))
		}
	}
}

// matchMove makes up for a deliberate difference, after session i has been resumed. A ZabKeeper ensemble records that
// in one txn, unless the session is local. So Apache is given a txn that changes nothing too.
func (r *run) matchMove(i int) {
	zxid, err := r.zabkeeper.leadersZxid()
	harness.Check(r.t, err)
	if r.gen.config.local && (zxid == r.lastZxid || beginsEpoch(zxid)) {
		return
	}
	const xid = 1 << 30 // The two sides must go on with the same xids.
	c := r.apache.conns[i]
	harness.Check(r.t, c.SendRaw(wire.Multi(wire.Req(wire.OpCheck, "/never", -1)).Frame(xid)))
	payload, err := c.RecvFrame()
	harness.Check(r.t, err)
	reply, err := wire.Decode(wire.OpMulti, payload)
	harness.Check(r.t, err)
	harness.Equal(r.t, "the zxid that a move has taken", zxid, reply.Zxid)
	r.lastZxid, r.apache.latest, r.zabkeeper.latest = zxid, zxid, zxid
}

// alignEpochs kills leaders until the zxids of both sides can be compared: an election may use up several epochs.
func (r *run) alignEpochs() {
	for range 10 {
		switch {
		case r.apache.epoch < r.zabkeeper.epoch:
			harness.Check(r.t, r.apache.crashLeader())
		case r.apache.epoch > r.zabkeeper.epoch:
			harness.Check(r.t, r.zabkeeper.crashLeader())
		default:
			return
		}
	}
	r.t.Fatalf("Apache is in epoch %d and ZabKeeper in %d", r.apache.epoch, r.zabkeeper.epoch)
}

// catchUp makes sure that a session's next read is not stale by chance. On a follower, one sync has to be enough. On
// the leader a sync promises nothing, and the leader may apply a write after a follower has already answered it.
func (r *run) catchUp(i int) {
	if !r.gen.config.ensemble || r.seen[i] >= r.lastZxid {
		return
	}
	r.seen[i] = r.lastZxid
	if r.apache.roles[i] != leader {
		r.do(i, wire.Req(wire.OpSync, "/"))
		return
	}
	for _, s := range r.sides() {
		if err := s.awaitZxid(i, r.lastZxid); err != nil {
			r.t.Fatalf("%s: s%d waits for zxid %#x on %s: %v", r.name, i, r.lastZxid, s.kind, err)
		}
	}
}

// awaitZxid pings until a reply to session i shows zxid. The pings use up no xids, because the two sides need different
// numbers of pings.
func (s *side) awaitZxid(i int, zxid int64) (err error) {
	behind := harness.Poll(func() error {
		for err = s.conns[i].SendRaw(wire.Req(wire.OpPing).Frame(wire.XidPing)); err == nil; {
			var reply wire.Reply
			switch reply, err = s.recvPing(i); {
			case err != nil:
			case reply.Event != 0:
				s.early[i] = append(s.early[i], reply)
			case reply.Zxid < zxid:
				return fmt.Errorf("it shows %#x", reply.Zxid)
			default:
				return nil
			}
		}
		return nil
	})
	return errors.Join(behind, err)
}

func (s *side) recvPing(i int) (wire.Reply, error) {
	payload, err := s.conns[i].RecvFrame()
	if err != nil {
		return wire.Reply{}, err
	}
	return wire.Decode(wire.OpPing, payload)
}

// beginsEpoch reports whether zxid is the first of an epoch, which no transaction has.
func beginsEpoch(zxid int64) bool { return zxid > 0 && uint32(zxid) == 0 }

// normalizeZxid hides a difference in the zxid that a follower shows before an epoch's first transaction. A ZabKeeper
// follower shows the beginning of the epoch, as every leader does. An Apache follower usually shows the last
// transaction.
func (s *side) normalizeZxid(i int, r *wire.Reply) {
	switch {
	case !beginsEpoch(r.Zxid):
		s.latest = max(s.latest, r.Zxid)
	case s.roles[i] != leader && r.Zxid > s.latest:
		r.Zxid = s.latest
	}
}

// withoutPorts blanks the ports in the text of /zookeeper/config.
func withoutPorts(data []byte) []byte {
	if !bytes.HasPrefix(data, []byte("server.")) {
		return data
	}
	return ports.ReplaceAllLiteral(data, []byte(":port"))
}

var ports = regexp.MustCompile(`:\d+`)
