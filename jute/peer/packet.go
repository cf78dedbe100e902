// Package peer holds the records that ZooKeeper servers exchange.
package peer

import (
	"bytes"
	"errors"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Type says what a Packet is.
type Type int32

// The packets between a learner and its leader.
const (
	Request           Type = 1
	Proposal          Type = 2
	Ack               Type = 3
	Commit            Type = 4
	Ping              Type = 5
	Revalidate        Type = 6
	Sync              Type = 7
	Inform            Type = 8
	CommitAndActivate Type = 9
	NewLeader         Type = 10
	FollowerInfo      Type = 11
	UpToDate          Type = 12
	Diff              Type = 13
	Trunc             Type = 14
	Snap              Type = 15
	ObserverInfo      Type = 16
	LeaderInfo        Type = 17
	AckEpoch          Type = 18
	InformAndActivate Type = 19

	// NewIdentity is ZabKeeper's own packet, and carries an Identity. It is sent only to a learner
	// whose Handshake has the feature Identities.
	NewIdentity Type = 1000

	// These are ZabKeeper's own too, and pass only between two servers with the feature Continuity.
	Heartbeat Type = 1001 // A Beat or an Echo. Without data it only shows that its sender is alive.
	HandOver  Type = 1002 // A Succession.
	Claim     Type = 1003 // The sessions that a learner has Held.

	// CatchUp passes only between two servers with the feature LogCatchUp. It ends a batch of txns that are all
	// committed, and has the zxid of the last. The learner sends it back once it has stored them.
	CatchUp Type = 1004
)

const (
	// ProtocolVersion is sent in FollowerInfo, ObserverInfo and LeaderInfo.
	ProtocolVersion int32 = 0x10000

	// SnapSignature is the string with which Apache's LearnerHandler ends the snapshot that follows a
	// Snap.
	SnapSignature = "BenWasHere"
)

// A Packet is one message on the quorum port.
type Packet struct {
	Type Type
	Zxid proto.Zxid
	Data []byte
	IDs  []proto.ID // of the client behind a Request
}

// Append appends p.
func (p *Packet) Append(b []byte) []byte {
	b = jute.AppendBuffer(jute.AppendLong(jute.AppendInt(b, p.Type), p.Zxid), p.Data)
	if p.IDs == nil {
		return jute.AppendInt(b, int32(-1))
	}
	return proto.AppendIDs(b, p.IDs)
}

// maxIDBytes bounds the identities of one packet, each counted with its lengths.
const maxIDBytes = 4 << 20

// ReadPacket reads the next Packet.
func ReadPacket(s *jute.Stream) (Packet, error) {
	p := Packet{Type: Type(s.Int()), Zxid: proto.Zxid(s.Long()), Data: s.Buffer()}
	size := 0
	for n := s.Int(); n > 0 && s.Err() == nil; n-- {
		// Bytes that are not UTF-8 are replaced, or the byte 0xff could pass for proto.Null.
		id := proto.ID{Scheme: string(bytes.Runes(s.Buffer())), ID: string(bytes.Runes(s.Buffer()))}
		size += 8 + len(id.Scheme) + len(id.ID)
		if size > maxIDBytes {
			return Packet{}, errors.New("a packet has too many identities")
		}
		p.IDs = append(p.IDs, id)
	}
	return p, s.Err()
}

// A Forwarded is a client's request on its way to the leader.
type Forwarded struct {
	Session proto.SessionID
	Cxid    int32
	Op      proto.OpCode
	Body    []byte
	IDs     []proto.ID
}

// Packet returns the Request that carries f.
func (f *Forwarded) Packet() Packet {
	b := make([]byte, 0, 16+len(f.Body))
	b = jute.AppendInt(jute.AppendInt(jute.AppendLong(b, f.Session), f.Cxid), f.Op)
	return Packet{Type: Request, Zxid: -1, Data: append(b, f.Body...), IDs: f.IDs}
}

// Forwarded decodes a Request.
func (p *Packet) Forwarded() (Forwarded, error) {
	r := jute.NewReader(p.Data)
	f := Forwarded{Session: proto.SessionID(r.Long()), Cxid: r.Int(), Op: proto.OpCode(r.Int()), IDs: p.IDs}
	f.Body = r.Rest()
	return f, r.Err()
}

// A Session reports that a client's session has been heard from, with its timeout in milliseconds.
type Session struct {
	ID      proto.SessionID
	Timeout int32
}

// SessionSize is the length of an encoded Session.
const SessionSize = 12

// AppendSessions appends the data of a Ping's reply or a Revalidate.
func AppendSessions(b []byte, sessions ...Session) []byte {
	for _, s := range sessions {
		b = jute.AppendInt(jute.AppendLong(b, s.ID), s.Timeout)
	}
	return b
}

// Sessions decodes what AppendSessions wrote.
func (p *Packet) Sessions() ([]Session, error) {
	r := jute.NewReader(p.Data)
	sessions := make([]Session, 0, len(p.Data)/SessionSize)
	for len(r.Rest()) > 0 {
		sessions = append(sessions, Session{proto.SessionID(r.Long()), r.Int()})
	}
	return sessions, r.Err()
}
