package datatree

import (
	"io"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Stored is a znode as a snapshot has it. Its Path and Data are valid only while it is visited.
type Stored struct {
	Path, Data []byte
	ACL        []byte // It is encoded as in a txn, and is nil if a fuzzy snapshot lacks it.

	Czxid, Mzxid, Pzxid proto.Zxid
	Version, Aversion   int32
	Sequence            int32 // The number that its next sequential child gets.

	EphemeralOwner proto.SessionID
	Container      bool
	TTL            int64 // In milliseconds.
}

// Scan visits the znodes of a snapshot's body, parents first, without building a tree. It keeps only the table of ACLs
// in memory. Like Decode, it reads no byte beyond the body.
func Scan(r io.Reader, options Options, maxBuffer int, visit func(*Stored) error) error {
	s := jute.NewStream(r, maxBuffer)
	for sessions := s.Int(); sessions > 0 && s.Err() == nil; sessions-- {
		_, _ = s.Long(), s.Int()
	}
	acls := map[int64][]byte{openACLID.inFile(): []byte(openACL)}
	for n := s.Int(); n > 0 && s.Err() == nil; n-- {
		id, encoded := readStoredACL(s)
		acls[id] = encoded
	}
	var n Stored
	var m meta
	var tail [storedTail]byte
	pathRoom, dataRoom := make([]byte, snapshotChunk), make([]byte, snapshotChunk)
	for begun := false; ; begun = true {
		path := s.BufferIn(pathRoom)
		if begun && string(path) == endOfNodes {
			return nil
		}
		data := s.BufferIn(dataRoom)
		if !s.Fill(tail[:]) {
			return s.Err()
		}
		if len(path) == 0 {
			path = []byte("/")
		}
		acl := acls[m.decodeTail(&tail)]
		n = Stored{Path: path, Data: data, ACL: acl, Czxid: m.czxid, Mzxid: m.mzxid, Pzxid: m.pzxid,
			Version: m.version, Aversion: m.aversion, Sequence: m.cversion}
		switch options.kindOf(m.owner) {
		case ephemeral:
			n.EphemeralOwner = m.session()
		case container:
			n.Container = true
		case ttl:
			n.TTL = m.owner & maxTTL
		}
		if err := visit(&n); err != nil {
			return err
		}
	}
}
