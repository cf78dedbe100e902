package clients

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Connections are kept and sent in frames. A frame is a mark, the length and the CRC-32 of its body, and that body,
// which has whole connections. The mark lets a reader find the next frame after damage.
const (
	frameMark   = "ZKc1"
	frameHeader = len(frameMark) + 8
	frameBytes  = 32 << 10 // A frame ends with the connection that takes it over this size.
	usualBytes  = 48       // About what one connection takes.
)

var errDamaged = errors.New("a frame is damaged")

// frames collects connections. Each element is a frame, of which the last lacks its header until seal is called.
type frames [][]byte

func (f *frames) add(c *Connection) {
	if len(*f) == 0 || len((*f)[len(*f)-1]) >= frameBytes {
		*f = append(*f, make([]byte, frameHeader, 256))
	}
	last := &(*f)[len(*f)-1]
	b := jute.AppendLong(*last, c.Session)
	// Most numbers are given as their distance from another, and then take one byte.
	for _, n := range [...]int64{int64(c.Member), c.Since, c.Ended - c.Since, int64(c.First), int64(c.Last - c.First)} {
		b = binary.AppendVarint(b, n)
	}
	b = jute.AppendBool(jute.AppendBool(jute.AppendBool(b, c.Opened), c.Local), c.Wrote)
	var room [32]byte
	address, _ := c.Address.AppendBinary(room[:0]) // It never fails.
	b = binary.AppendVarint(appendSized(b, address), int64(len(c.Identities)))
	for _, id := range c.Identities {
		b = binary.AppendVarint(appendSized(b, id.Name), int64(id.First-c.First))
	}
	*last = b
}

func appendSized[T string | []byte](b []byte, v T) []byte {
	return append(binary.AppendVarint(b, int64(len(v))), v...)
}

func (f frames) seal() [][]byte {
	for _, frame := range f {
		body := frame[frameHeader:]
		binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(append(frame[:0], frameMark...), uint32(len(body))), crc32.ChecksumIEEE(body))
	}
	return f
}

// Decode returns the connections in a frame.
func Decode(frame []byte) ([]Connection, error) {
	connections, size, err := decodeFirst(frame)
	if err == nil && size != len(frame) {
		return nil, errDamaged
	}
	return connections, err
}

// decodeFirst decodes the frame with which b begins.
func decodeFirst(b []byte) (connections []Connection, size int, err error) {
	if len(b) < frameHeader || string(b[:len(frameMark)]) != frameMark {
		return nil, 0, errDamaged
	}
	length, sum := binary.BigEndian.Uint32(b[len(frameMark):]), binary.BigEndian.Uint32(b[len(frameMark)+4:])
	if length > 2*frameBytes || int(length) > len(b)-frameHeader || crc32.ChecksumIEEE(b[frameHeader:][:length]) != sum {
		return nil, 0, errDamaged
	}
	r := bodyReader{rest: b[frameHeader:][:length]}
	connections = make([]Connection, 0, length/usualBytes+1)
	for len(r.rest) > 0 {
		connections = append(connections, r.connection())
	}
	if r.failed {
		return nil, 0, errDamaged
	}
	return connections, frameHeader + int(length), nil
}

// A bodyReader gives zeros once it has failed.
type bodyReader struct {
	rest   []byte
	failed bool
}

func (r *bodyReader) connection() (c Connection) {
	var fixed [8]byte
	copy(fixed[:], r.take(8))
	c.Session, c.Member, c.Since = proto.SessionID(binary.BigEndian.Uint64(fixed[:])), quorum.ServerID(r.number()), r.number()
	c.Ended, c.First = c.Since+r.number(), proto.Zxid(r.number())
	c.Last = c.First + proto.Zxid(r.number())
	copy(fixed[:], r.take(3))
	c.Opened, c.Local, c.Wrote = fixed[0] != 0, fixed[1] != 0, fixed[2] != 0
	if c.Address.UnmarshalBinary(r.take(r.number())) != nil {
		r.fail()
	}
	for n := r.number(); n > 0 && !r.failed; n-- {
		c.Identities = append(c.Identities, Identity{string(r.take(r.number())), c.First + proto.Zxid(r.number())})
	}
	return c
}

func (r *bodyReader) fail() { r.rest, r.failed = nil, true }

func (r *bodyReader) number() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *bodyReader) take(n int64) (taken []byte) {
	if n < 0 || n > int64(len(r.rest)) {
		r.fail()
		return nil
	}
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}
