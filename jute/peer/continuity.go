package peer

import (
	"cmp"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file has the packets of the feature Continuity. A time in them is a reading of one side's
// monotonic clock. Only that side interprets it, so the clocks need not agree.

// A Beat is the Heartbeat that a leader, or an observer master, sends to a learner.
type Beat struct {
	Sent  time.Duration // By the sender's clock.
	Lease time.Duration // When the learner's lease was last renewed, by the learner's clock.
	Limit time.Duration // After this much silence the learner is to give up. 0 leaves that to syncLimit.
}

// Packet returns the Heartbeat that carries b.
func (b Beat) Packet() Packet {
	return Packet{Type: Heartbeat, Zxid: -1, Data: jute.AppendLong(jute.AppendLong(jute.AppendLong(nil, b.Sent), b.Lease), b.Limit)}
}

// Beat decodes a Heartbeat that has come to a learner.
func (p *Packet) Beat() (Beat, error) {
	r := jute.NewReader(p.Data)
	b := Beat{time.Duration(r.Long()), time.Duration(r.Long()), time.Duration(r.Long())}
	return b, r.Err()
}

// An Echo is the Heartbeat with which a learner answers a Beat.
type Echo struct {
	Beat time.Duration // The Sent of that Beat.
	Sent time.Duration // By the learner's clock.
}

// Packet returns the Heartbeat that carries e.
func (e Echo) Packet() Packet {
	return Packet{Type: Heartbeat, Zxid: -1, Data: jute.AppendLong(jute.AppendLong(nil, e.Beat), e.Sent)}
}

// Echo decodes a Heartbeat that has come from a learner.
func (p *Packet) Echo() (Echo, error) {
	r := jute.NewReader(p.Data)
	e := Echo{time.Duration(r.Long()), time.Duration(r.Long())}
	return e, r.Err()
}

// Held are sessions whose connections a learner has kept through the loss of its leader.
type Held struct {
	Sessions []Session
	Applied  proto.Zxid // The last txn that the learner has applied.

	// ApachePasswords says that their clients were given Apache's kind of password. A new leader cannot know that, and
	// would wait for these clients to reconnect before it calls the way back to Apache open.
	ApachePasswords bool
}

// Packet returns the Claim that carries h.
func (h Held) Packet() Packet {
	return Packet{Type: Claim, Zxid: h.Applied, Data: AppendSessions(jute.AppendBool(nil, h.ApachePasswords), h.Sessions...)}
}

// Held decodes a Claim.
func (p *Packet) Held() (Held, error) {
	r := jute.NewReader(p.Data)
	h := Held{Applied: p.Zxid, ApachePasswords: r.Bool()}
	sessions, err := (&Packet{Data: r.Rest()}).Sessions()
	h.Sessions = sessions
	return h, cmp.Or(r.Err(), err)
}

// A Succession is a leader's last word to its learners: who is to lead next, and why.
type Succession struct {
	Leader int64
	Last   proto.Zxid // The end of the history, all of which is committed.
	Cause  string
}

// Packet returns the HandOver that carries s.
func (s Succession) Packet() Packet {
	return Packet{Type: HandOver, Zxid: s.Last, Data: jute.AppendString(jute.AppendLong(nil, s.Leader), s.Cause)}
}

// Succession decodes a HandOver.
func (p *Packet) Succession() (Succession, error) {
	r := jute.NewReader(p.Data)
	s := Succession{Leader: r.Long(), Last: p.Zxid, Cause: string(r.Buffer())}
	return s, r.Err()
}
