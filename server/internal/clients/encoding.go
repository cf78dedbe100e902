package clients

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"net/netip"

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
)

var errDamaged = errors.New("a frame is damaged")

// frames collects connections. Each element is a frame, of which the last lacks its header until seal is called.
type frames [][]byte

func (f *frames) add(c *Connection) {
	if len(*f) == 0 || len((*f)[len(*f)-1]) >= frameBytes {
		*f = append(*f, make([]byte, frameHeader, 256))
	}
	last := &(*f)[len(*f)-1]
	b := jute.AppendLong(jute.AppendLong(*last, c.Session), c.Member)
	b = jute.AppendLong(jute.AppendLong(jute.AppendLong(jute.AppendLong(b, c.Since), c.Ended), c.First), c.Last)
	b = jute.AppendBool(jute.AppendBool(jute.AppendBool(b, c.Opened), c.Local), c.Wrote)
	var room [32]byte
	address, _ := c.Address.AppendBinary(room[:0]) // It never fails.
	b = jute.AppendInt(jute.AppendBuffer(b, address), int32(len(c.Identities)))
	for _, id := range c.Identities {
		b = jute.AppendLong(jute.AppendString(b, id.Name), id.First)
	}
	*last = b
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
	r := jute.NewReader(b[frameHeader:][:length])
	for len(r.Rest()) > 0 && r.Err() == nil {
		c := Connection{
			Session: proto.SessionID(r.Long()), Member: quorum.ServerID(r.Long()), Since: r.Long(), Ended: r.Long(),
			First: proto.Zxid(r.Long()), Last: proto.Zxid(r.Long()), Opened: r.Bool(), Local: r.Bool(), Wrote: r.Bool(),
		}
		var address netip.AddrPort
		if err := address.UnmarshalBinary(r.Buffer()); err != nil {
			return nil, 0, errDamaged
		}
		c.Address = address
		for range r.Count(12) {
			c.Identities = append(c.Identities, Identity{string(r.Buffer()), proto.Zxid(r.Long())})
		}
		connections = append(connections, c)
	}
	if r.Err() != nil {
		return nil, 0, errDamaged
	}
	return connections, frameHeader + int(length), nil
}
