package peer

import (
	"errors"
	"io"

	"github.com/zabkeeper/zabkeeper/jute"
)

// AuthMagic begins every AuthPacket.
const AuthMagic = "\x5f\x24\x35\x01\x35\x01\xed\xcc"

const maxAuthToken = 64 << 10

// An AuthStatus says how a SASL exchange between servers stands.
type AuthStatus int32

// The statuses. The side that dialed sends only AuthInProgress.
const (
	AuthInProgress AuthStatus = 0
	AuthSuccess    AuthStatus = 1
	AuthError      AuthStatus = -1
)

// An AuthPacket carries one SASL token.
type AuthPacket struct {
	Status AuthStatus
	Token  []byte
}

// Append appends p.
func (p AuthPacket) Append(b []byte) []byte {
	return jute.AppendBuffer(jute.AppendInt(append(b, AuthMagic...), p.Status), p.Token)
}

// ReadAuthPacket reads no byte beyond the packet.
func ReadAuthPacket(r io.Reader) (AuthPacket, error) {
	s, magic := jute.NewStream(r, maxAuthToken), make([]byte, len(AuthMagic))
	if s.Fill(magic) && string(magic) != AuthMagic {
		return AuthPacket{}, errors.New("it does not use SASL")
	}
	p := AuthPacket{AuthStatus(s.Int()), s.Buffer()}
	return p, s.Err()
}
