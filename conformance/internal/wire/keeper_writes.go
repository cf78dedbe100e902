package wire

// This file has ClickHouse Keeper's checks and writes.

// Their opcodes.
const (
	OpCheckNotExists    Op = 501
	OpCreateIfNotExists Op = 502
	OpRemoveRecursive   Op = 503
	OpCheckStat         Op = 504
	OpTryRemove         Op = 505
)

// WriteFlags returns those of the bits 2, 3, 4, 6 and 9 that are set in the reply to Discover.
func WriteFlags(discovery Reply) (bits []int) {
	for _, bit := range []int{2, 3, 4, 6, 9} {
		if bit/8 < len(discovery.Data) && discovery.Data[bit/8]&(0x80>>(bit%8)) != 0 {
			bits = append(bits, bit)
		}
	}
	return bits
}

// CheckNotExists passes unless the node exists with that version, or with any if it is -1.
func CheckNotExists(path string, version int) Request { return Req(OpCheckNotExists, path, version) }

// CreateIfNotExists makes a node that is open to everyone, unless there is one.
func CreateIfNotExists(path string, data []byte, flags int) Request {
	return Req(OpCreateIfNotExists, path, data, World(PermAll), flags)
}

// RemoveRecursive removes a subtree of up to limit nodes.
func RemoveRecursive(path string, limit int) Request { return Req(OpRemoveRecursive, path, limit) }

// CheckStat passes if each field of the node's Stat is as given, or is given as -1.
func CheckStat(path string, s Stat) Request {
	return Req(OpCheckStat, path, -1, s.Czxid, s.Mzxid, s.Ctime, s.Mtime, s.Version, s.Cversion, s.Aversion,
		s.EphemeralOwner, s.DataLength, s.NumChildren, s.Pzxid)
}

// AnyStat returns the Stat that matches every node.
func AnyStat() Stat { return Stat{-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1} }

// TryRemove removes a node if it has that version and no children, and succeeds either way.
func TryRemove(path string, version int) Request { return Req(OpTryRemove, path, version) }
