package peer

import (
	"fmt"
	"io"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const (
	helloVersion      int64 = -65536
	helloMultiAddress int64 = -65535
	helloControl      int64 = -0x5a4b // ZabKeeper's own. Apache closes a connection whose version it does not know.
	maxHelloAddresses       = 2048

	notificationVersion int32 = 2

	// MaxNotification bounds the length of a Notification.
	MaxNotification = 512 << 10
)

// A Hello opens a connection to an election port.
type Hello struct {
	ID           int64
	Addresses    []string // where the sender's own election port is
	MultiAddress bool
	Control      bool // The connection is for the feature Control, and carries no votes.
}

// Append appends h.
func (h *Hello) Append(b []byte) []byte {
	version := helloVersion
	if h.MultiAddress {
		version = helloMultiAddress
	} else if h.Control {
		version = helloControl
	}
	return jute.AppendString(jute.AppendLong(jute.AppendLong(b, version), h.ID), strings.Join(h.Addresses, "|"))
}

// ReadHello reads a Hello, or the bare id that ZooKeeper 3.4 sends.
func ReadHello(r io.Reader) (Hello, error) {
	s := jute.NewStream(r, maxHelloAddresses)
	version := s.Long()
	if version >= 0 {
		return Hello{ID: version}, s.Err()
	}
	if version != helloVersion && version != helloMultiAddress && version != helloControl {
		return Hello{}, fmt.Errorf("unknown election protocol %d", version)
	}
	h := Hello{ID: s.Long(), MultiAddress: version == helloMultiAddress, Control: version == helloControl}
	if text := s.Buffer(); len(text) > 0 {
		h.Addresses = strings.Split(string(text), "|")
	}
	return h, s.Err()
}

// A State is what a server says that it is doing.
type State int32

// The states.
const (
	Looking State = iota
	Following
	Leading
	Observing
)

// A Notification is a vote, or the answer of a server that already has a leader.
type Notification struct {
	State     State
	Leader    int64
	Zxid      proto.Zxid
	Round     int64
	PeerEpoch int64
	Config    string // the sender's active membership
	Short     bool   // It came in the oldest form, which has no PeerEpoch, so that is taken from Zxid.
	Handshake Handshake
}

// Append appends n, without the length that precedes it.
func (n *Notification) Append(b []byte) []byte {
	b = jute.AppendLong(jute.AppendLong(jute.AppendInt(b, n.State), n.Leader), n.Zxid)
	b = jute.AppendLong(jute.AppendLong(b, n.Round), n.PeerEpoch)
	return n.Handshake.Append(jute.AppendString(jute.AppendInt(b, notificationVersion), n.Config))
}

// DecodeNotification reads any of the three forms that Apache's FastLeaderElection accepts: without
// PeerEpoch, without Config, and complete.
func DecodeNotification(b []byte) (Notification, error) {
	r := jute.NewReader(b)
	n := Notification{State: State(r.Int()), Leader: r.Long(), Zxid: proto.Zxid(r.Long()), Round: r.Long()}
	if len(r.Rest()) == 0 {
		n.PeerEpoch, n.Short = n.Zxid.Epoch(), true
	} else {
		n.PeerEpoch = r.Long()
		if version := r.Int(); version >= notificationVersion {
			n.Config = string(r.Buffer())
			n.Handshake = DecodeHandshake(r.Rest())
		}
	}
	if n.State < Looking || n.State > Observing {
		r.Fail(fmt.Errorf("unknown state %d", n.State))
	}
	return n, r.Err()
}
