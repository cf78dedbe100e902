package peer

import (
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file is ZabKeeper's addition to the protocol. Apache reads a fixed part of a notification,
// FOLLOWERINFO, OBSERVERINFO and LEADERINFO, and ignores the rest (FastLeaderElection, LearnerHandler,
// Learner.registerWithLeader). A ZabKeeper member appends a Handshake there. With a peer that appends
// none, it speaks exactly Apache's protocol.

const handshakeMagic int32 = 0x5a4b4853 // "ZKHS"

// Features are the extensions that a member takes part in.
type Features uint64

// The features. A later release adds bits, and appends its fields to the Handshake.
const (
	// Identities means that the member keeps an Identity and reports its Standing.
	// As a leader it sends NewIdentity packets, and its digest in UPTODATE.
	Identities Features = 1 << iota
	// SecretPasswords means that the member wants session passwords to be derived from
	// Identity.Secret.
	SecretPasswords
	// Continuity means that the member exchanges heartbeats, holds its clients' connections through an
	// election, and can be handed the leadership. As a leader it records in a txn when a session moves.
	Continuity
	// LogCatchUp means that the member, as a learner, applies and echoes each CatchUp, and takes a DIFF in place of
	// UPTODATE. Its master can then send it any number of txns from the log.
	LogCatchUp
	// KeeperWrites means that the member knows the checks and writes of ClickHouse Keeper, opcodes 501 to 505. In
	// LEADERINFO it describes the leader, which is what judges them, even if an observer master sends that packet.
	KeeperWrites
	// Control means that the member's election port takes control connections, on which it answers an operator's questions.
	Control
)

// Has reports whether all of want are in f.
func (f Features) Has(want Features) bool { return f&want == want }

// A Standing says how far a member's history can be trusted to hold what the
// member has acknowledged.
type Standing int32

// The standings.
const (
	Whole   Standing = iota // The member has all that it has acknowledged.
	Empty                   // The member has never had a history, or its directory was wiped.
	Damaged                 // The member has lost its history, and knows it.
)

// A Handshake is what a member tells its peers about itself. The zero value means that it sent none.
type Handshake struct {
	Features Features
	Standing Standing

	AcceptsLoss bool // The operator has told the member to go on without the absent members.
	Unwritten   bool // No client has changed a znode in its history.
	Diverged    bool // The member needs a SNAP, and must keep its old files. In LEADERINFO this describes the learner.

	// Last is the last zxid in the member's log, and LastSum is the CRC-32 of that txn's header, or 0
	// if the txn is not at hand. If the leader has the same zxid, they show whether it is the same
	// txn.
	Last    proto.Zxid
	LastSum uint32

	// Identity includes the secret only in FOLLOWERINFO and OBSERVERINFO.
	Identity Identity

	// MovesSince is the first epoch from which every leader is known to have recorded the moves of
	// sessions. It is sent only with the feature Continuity.
	MovesSince int64
}

// Append appends h, or nothing for the zero Handshake.
func (h *Handshake) Append(b []byte) []byte {
	if h.Features == 0 {
		return b
	}
	b = jute.AppendInt(jute.AppendLong(jute.AppendInt(b, handshakeMagic), int64(h.Features)), h.Standing)
	b = jute.AppendBool(jute.AppendBool(jute.AppendBool(b, h.AcceptsLoss), h.Unwritten), h.Diverged)
	b = jute.AppendBuffer(jute.AppendInt(jute.AppendLong(b, h.Last), int32(h.LastSum)), h.Identity.Append(nil))
	if h.Features.Has(Continuity) {
		b = jute.AppendLong(b, h.MovesSince)
	}
	return b
}

// DecodeHandshake reads what follows Apache's fields. Anything but a Handshake
// counts as none, since Apache may come to append something of its own.
func DecodeHandshake(rest []byte) Handshake {
	r := jute.NewReader(rest)
	if r.Int() != handshakeMagic {
		return Handshake{}
	}
	h := Handshake{Features: Features(r.Long()), Standing: Standing(r.Int())}
	h.AcceptsLoss, h.Unwritten, h.Diverged = r.Bool(), r.Bool(), r.Bool()
	h.Last, h.LastSum = proto.Zxid(r.Long()), uint32(r.Int())
	var err error
	h.Identity, err = DecodeIdentity(r.Buffer())
	if h.Features.Has(Continuity) {
		h.MovesSince = r.Long()
	}
	if err != nil || r.Err() != nil || h.Features == 0 {
		return Handshake{}
	}
	if h.Standing != Whole && h.Standing != Empty {
		h.Standing = Damaged // A standing from a later release gets the least trust.
	}
	return h
}

// An Identity is what the members of one ensemble share besides their history. The zero value means
// that there is none.
type Identity struct {
	Ensemble [16]byte // Random. It tells histories apart whose zxids overlap.

	// Confirmed says that a quorum has stored Ensemble, which then never changes.
	Confirmed bool
	// FromStart says that the history was empty when Ensemble was chosen.
	FromStart bool
	// Standalone says that the last server to use this Identity had no peers.
	Standalone bool
	// Version orders the changes of the Identity. Its epoch is that of the leader that made the last
	// change.
	Version proto.Zxid

	Secret          [32]byte // Session passwords are made from it.
	SecretPasswords bool     // New sessions get such a password.
	Generation      int32    // Counts the times that SecretPasswords was turned on.
}

// Append appends i.
func (i *Identity) Append(b []byte) []byte {
	b = jute.AppendLong(jute.AppendBool(jute.AppendBuffer(b, i.Ensemble[:]), i.Confirmed), i.Version)
	b = jute.AppendInt(jute.AppendBool(jute.AppendBuffer(b, i.Secret[:]), i.SecretPasswords), i.Generation)
	return jute.AppendBool(jute.AppendBool(b, i.FromStart), i.Standalone)
}

// DecodeIdentity reads what Append wrote, and ignores what follows.
func DecodeIdentity(b []byte) (i Identity, err error) {
	r := jute.NewReader(b)
	copy(i.Ensemble[:], r.Buffer())
	i.Confirmed, i.Version = r.Bool(), proto.Zxid(r.Long())
	copy(i.Secret[:], r.Buffer())
	i.SecretPasswords, i.Generation = r.Bool(), r.Int()
	i.FromStart, i.Standalone = r.Bool(), r.Bool()
	return i, r.Err()
}

// Exists reports whether i is not the zero Identity.
func (i *Identity) Exists() bool { return i.Ensemble != [16]byte{} }
