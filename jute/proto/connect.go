package proto

import "github.com/zabkeeper/zabkeeper/jute"

// A ConnectRequest is the first frame of a connection.
type ConnectRequest struct {
	LastZxidSeen Zxid
	Timeout      int32 // milliseconds
	Session      SessionID
	Password     []byte
	ReadOnly     bool // the client accepts a read-only server
	HasReadOnly  bool // old clients leave that byte out
}

// DecodeConnectRequest decodes frame, whose memory the result shares.
func DecodeConnectRequest(frame []byte) (ConnectRequest, error) {
	r := jute.NewReader(frame)
	r.Int() // This is the protocol version, which Apache ignores too.
	c := ConnectRequest{LastZxidSeen: Zxid(r.Long()), Timeout: r.Int(), Session: SessionID(r.Long()), Password: r.Buffer()}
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
}

// Append appends c.
func (c *ConnectResponse) Append(b []byte) []byte {
	b = jute.AppendInt(b, int32(0))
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
