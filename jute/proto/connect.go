package proto

import (
	"errors"
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute"
)

// Apache ignores a handshake's protocol version, but ClickHouse names its options by these. Each puts bools right after
// the version, except the first, and yet the frame always declares the length of a handshake without them.
const (
	versionCompression int32 = 10
	versionLongXids    int32 = 11 // It has one bool, which asks for compression as well.
	versionTracing     int32 = 12

	declaredLength = 45
)

var (
	errCompression = fmt.Errorf("%w: the handshake asks for ClickHouse's use_compression", errors.ErrUnsupported)
	errTracing     = fmt.Errorf("%w: the handshake asks for ClickHouse's pass_opentelemetry_tracing_context", errors.ErrUnsupported)
)

// HandshakeLength returns the true length of a handshake, given all the bytes that its frame has declared.
func HandshakeLength(declared []byte) int {
	if r := jute.NewReader(declared); len(declared) == declaredLength && r.Int() == versionLongXids {
		return declaredLength + 1
	}
	return len(declared)
}

// A ConnectRequest is the first frame of a connection.
type ConnectRequest struct {
	LastZxidSeen Zxid
	Timeout      int32 // milliseconds
	Session      SessionID
	Password     []byte
	ReadOnly     bool // the client accepts a read-only server
	HasReadOnly  bool // old clients leave that byte out
	LongXids     bool // xids will have 64 bits
}

// DecodeConnectRequest decodes frame, whose memory the result shares. The frame must have the length that
// HandshakeLength gives. An option that cannot be served gives errors.ErrUnsupported.
func DecodeConnectRequest(frame []byte) (ConnectRequest, error) {
	r := jute.NewReader(frame)
	version := r.Int()
	longXids := version == versionLongXids && len(frame) == declaredLength+1
	compressed := version == versionCompression && len(frame) == declaredLength
	if longXids {
		compressed = r.Bool()
	}
	switch {
	case compressed:
		return ConnectRequest{}, errCompression
	case version == versionTracing && len(frame) == declaredLength:
		return ConnectRequest{}, errTracing
	}
	c := ConnectRequest{LastZxidSeen: Zxid(r.Long()), Timeout: r.Int(), Session: SessionID(r.Long()), Password: r.Buffer()}
	c.LongXids = longXids
	if len(r.Rest()) > 0 {
		c.ReadOnly, c.HasReadOnly = r.Bool(), true
	}
	return c, r.Err()
}

// A ConnectResponse answers a ConnectRequest. With a zero Session and Timeout
// it says that the session has expired.
type ConnectResponse struct {
	Timeout     int32
	Session     SessionID
	Password    [16]byte
	ReadOnly    bool
	HasReadOnly bool // copied from the request, because some clients demand the exact length
	LongXids    bool // copied from the request too
}

// Append appends c.
func (c *ConnectResponse) Append(b []byte) []byte {
	var version int32
	if c.LongXids {
		version = versionLongXids
	}
	b = jute.AppendInt(b, version)
	b = jute.AppendInt(b, c.Timeout)
	b = jute.AppendLong(b, c.Session)
	b = jute.AppendBuffer(b, c.Password[:])
	if c.HasReadOnly {
		b = jute.AppendBool(b, c.ReadOnly)
	}
	return b
}

// Password returns the session's password as Apache computes it. It is stored nowhere:
// ZooKeeperServer.generatePasswd draws it from a java.util.Random that is seeded with the id.
func (s SessionID) Password() (password [16]byte) {
	const (
		secret     = 0xB3415C00
		multiplier = 0x5DEECE66D
		mask       = 1<<48 - 1
	)
	seed := (uint64(s) ^ secret ^ multiplier) & mask
	for i := range password {
		if i%4 == 0 {
			seed = (seed*multiplier + 11) & mask
		}
		password[i] = byte(seed >> (16 + 8*(i%4)))
	}
	return password
}
