package proto

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/zabkeeper/zabkeeper/jute"
)

// Null stands for a null string. It is not valid UTF-8, so no decoded text
// equals it, and it is not a valid path.
const Null = "\xff"

// readText reads a string, replacing each byte that is not UTF-8.
func readText(r *jute.Reader) string {
	b := r.Buffer()
	if b == nil {
		return Null
	}
	if !utf8.Valid(b) {
		return string(bytes.Runes(b))
	}
	return string(b)
}

// AppendText appends a string that may be Null.
func AppendText(b []byte, s string) []byte {
	if s == Null {
		return jute.AppendBuffer(b, nil)
	}
	return jute.AppendString(b, s)
}

// ReadTexts reads a vector of strings; null gives nil.
func ReadTexts(r *jute.Reader) []string {
	texts := makeVector[string](r, 4)
	for i := range texts {
		texts[i] = readText(r)
	}
	return texts
}

// AppendTexts appends a vector of strings, never a null one.
func AppendTexts(b []byte, texts []string) []byte {
	size := 4
	for _, s := range texts {
		size += 4 + len(s)
	}
	b = jute.AppendInt(slices.Grow(b, size), int32(len(texts)))
	for _, s := range texts {
		b = AppendText(b, s)
	}
	return b
}

// makeVector reads a vector's length and allocates it. The caller reads the items, because passing r
// to a function value would move the Reader of every request to the heap.
func makeVector[T any](r *jute.Reader, itemSize int) []T {
	n := r.Count(itemSize)
	if n < 0 {
		return nil
	}
	return make([]T, n)
}

// Perms is a set of permissions.
type Perms int32

// The permissions.
const (
	PermRead Perms = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// An ID is an identity, or a pattern of identities, in some scheme.
type ID struct{ Scheme, ID string }

// AppendIDs appends a vector of identities.
func AppendIDs(b []byte, ids []ID) []byte {
	b = jute.AppendInt(b, int32(len(ids)))
	for _, id := range ids {
		b = AppendText(AppendText(b, id.Scheme), id.ID)
	}
	return b
}

// An ACL is one entry of an access control list.
type ACL struct {
	Perms Perms
	ID    ID
}

// ReadACLs reads an access control list; null gives nil.
func ReadACLs(r *jute.Reader) []ACL {
	acls := makeVector[ACL](r, 12)
	for i := range acls {
		acls[i] = ACL{Perms(r.Int()), ID{readText(r), readText(r)}}
	}
	return acls
}

// AppendACLs appends an access control list.
func AppendACLs(b []byte, acls []ACL) []byte {
	b = jute.AppendInt(b, int32(len(acls)))
	for _, acl := range acls {
		b = jute.AppendInt(b, acl.Perms)
		b = AppendText(AppendText(b, acl.ID.Scheme), acl.ID.ID)
	}
	return b
}

// Stat is what clients see of a znode besides its data.
type Stat struct {
	Czxid, Mzxid                Zxid
	Ctime, Mtime                int64
	Version, Cversion, Aversion int32
	EphemeralOwner              SessionID
	DataLength, NumChildren     int32
	Pzxid                       Zxid
}

// Append appends s.
func (s *Stat) Append(b []byte) []byte {
	b = jute.AppendLong(b, s.Czxid)
	b = jute.AppendLong(b, s.Mzxid)
	b = jute.AppendLong(b, s.Ctime)
	b = jute.AppendLong(b, s.Mtime)
	b = jute.AppendInt(b, s.Version)
	b = jute.AppendInt(b, s.Cversion)
	b = jute.AppendInt(b, s.Aversion)
	b = jute.AppendLong(b, s.EphemeralOwner)
	b = jute.AppendInt(b, s.DataLength)
	b = jute.AppendInt(b, s.NumChildren)
	return jute.AppendLong(b, s.Pzxid)
}
