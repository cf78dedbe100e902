package wire

// This file has ClickHouse Keeper's discovery, reads and 64-bit xids.

// The opcodes of Keeper's reads.
const (
	OpFilteredList        Op = 500
	OpListWithStatAndData Op = 506
	OpListRecursive       Op = 507
)

// The filters of a list.
const (
	AllChildren = iota
	PersistentOnly
	EphemeralOnly
)

// Discover reads the feature flags, after which the server knows Keeper's requests on that connection.
func Discover() Request { return GetData("/keeper/feature_flags", false) }

// FilteredList lists some children of a node, with its Stat.
func FilteredList(path string, watch bool, filter byte) Request {
	return Req(OpFilteredList, path, watch, Raw{filter})
}

// ListWith is FilteredList with the Stats or the data of the children.
func ListWith(path string, watch bool, filter byte, stats, data bool) Request {
	return Req(OpListWithStatAndData, path, watch, Raw{filter}, stats, data)
}

// ListRecursive lists the paths of up to limit descendants.
func ListRecursive(path string, limit int) Request { return Req(OpListRecursive, path, limit) }

// MultiRead makes one request of reads.
func MultiRead(reads ...Request) Request { return Req(OpMultiRead, reads) }

// KeeperHello returns ClickHouse's handshake for a new session. The options follow the protocol version, and are not
// counted in the frame's length.
func KeeperHello(version, timeout int32, options ...any) []byte {
	return Append(Append(Append(nil, 45, version), options...), int64(0), timeout, int64(0), make([]byte, 16), true)
}

// UseLongXids is called after a handshake of version 11. Each request's xid is then base more than usual, and a
// Reply has its xid less base.
func (c *Conn) UseLongXids(base int64) { c.longXids, c.xidBase = true, base }

func (c *Conn) frame(r Request, xid int32) []byte {
	if c.longXids {
		return Frame(c.xidBase+int64(xid), int32(r.Op), Raw(r.Body()))
	}
	return r.Frame(xid)
}

// shortenXid returns a frame with a long xid in Apache's form. A wrong xid becomes 0, which no request has.
func (c *Conn) shortenXid(payload []byte) []byte {
	d := decoder{rest: payload}
	xid := d.long()
	if xid != XidEvent && xid != XidPing {
		if xid -= c.xidBase; xid < 0 || xid != int64(int32(xid)) {
			xid = 0
		}
	}
	return Append(nil, int32(xid), Raw(d.rest))
}
