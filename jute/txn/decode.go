package txn

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Decode sets t from b. Data and ACL share the memory of b. Any txn that decodes can be applied.
func (t *Txn) Decode(b []byte) error {
	r := jute.NewReader(b)
	*t = Txn{Header: Header{proto.SessionID(r.Long()), r.Int(), proto.Zxid(r.Long()), r.Long()}}
	t.Type = Type(r.Int())
	switch t.Type {
	case Multi:
		t.decodeParts(&r)
	case CloseSession:
		// The list of paths is optional, and so is the digest. A digest starts with the number 2, but
		// a list of two paths is longer than a digest, so they cannot be confused.
		if rest := r.Rest(); len(rest) > 0 && !isDigest(rest) {
			t.Paths = proto.ReadTexts(&r)
			for _, path := range t.Paths {
				checkPath(&r, path)
			}
		}
	case CreateSession:
		t.Timeout = r.Int()
	default:
		t.decodeBody(&r)
	}
	if isDigest(r.Rest()) {
		t.HasDigest, t.Digest = true, binary.BigEndian.Uint64(r.Rest()[4:])
	}
	return r.Err()
}

func isDigest(b []byte) bool {
	return len(b) == digestSize && binary.BigEndian.Uint32(b) == digestVersion
}

func (op *Op) decodeParts(r *jute.Reader) {
	op.Parts = make([]Op, max(r.Count(8), 0))
	for i := range op.Parts {
		op.Parts[i].Type = Type(r.Int())
		body := jute.NewReader(r.Buffer())
		op.Parts[i].decodeBody(&body)
		if body.Err() != nil {
			r.Fail(fmt.Errorf("part %d of a multi: %w", i, body.Err()))
			return
		}
	}
}

func (op *Op) decodeBody(r *jute.Reader) {
	switch op.Type {
	case Create, Create2:
		op.Path, op.Data, op.ACL, op.Ephemeral, op.Version = readPath(r), r.Buffer(), readACL(r), r.Bool(), -1
		if len(r.Rest()) > 0 { // The oldest logs have no version here (Apache's CreateTxnV0).
			op.Version = r.Int()
		}
	case CreateContainer:
		op.Path, op.Data, op.ACL, op.Version = readPath(r), r.Buffer(), readACL(r), r.Int()
	case CreateTTL:
		op.Path, op.Data, op.ACL, op.Version, op.TTL = readPath(r), r.Buffer(), readACL(r), r.Int(), r.Long()
	case Delete, DeleteContainer:
		op.Path = readPath(r)
	case SetData, Reconfig:
		op.Path, op.Data, op.Version = readPath(r), r.Buffer(), r.Int()
	case SetACL:
		op.Path, op.ACL, op.Version = readPath(r), readACL(r), r.Int()
	case Check:
		op.Path, op.Version = readPath(r), r.Int()
	case Error:
		op.Err = proto.Code(r.Int())
	default:
		r.Fail(fmt.Errorf("unknown txn type %d", op.Type))
	}
}

func readPath(r *jute.Reader) string {
	path := string(r.Buffer())
	checkPath(r, path)
	return path
}

func checkPath(r *jute.Reader, path string) {
	if !strings.HasPrefix(path, "/") {
		r.Fail(fmt.Errorf("path %.100q is not absolute", path))
	}
}

// readACL steps over an access control list and returns its bytes.
func readACL(r *jute.Reader) []byte {
	start := r.Rest()
	for range r.Count(12) {
		_, _, _ = r.Int(), r.Buffer(), r.Buffer()
	}
	return start[:len(start)-len(r.Rest())]
}
