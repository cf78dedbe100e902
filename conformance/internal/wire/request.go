package wire

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"
)

// Null stands for the null string, which Go lacks. Nil slices are null too.
const Null = "\xff<null>"

// Raw is sent as it is, without a length.
type Raw []byte

// ID is an identity.
type ID struct{ Scheme, Name string }

// Digest returns the name that the digest scheme gives to user:password.
func Digest(credential string) string {
	user, _, _ := strings.Cut(credential, ":")
	sum := sha1.Sum([]byte(credential))
	return user + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

// ACL is one entry of an access list.
type ACL struct {
	Perms int32
	ID
}

// World returns the list that gives perms to everyone.
func World(perms int32) []ACL { return []ACL{{perms, ID{"world", "anyone"}}} }

// A Request is an opcode and the fields of its body. The fields need not be valid for the opcode.
type Request struct {
	Op     Op
	Fields []any
}

// Req makes any request. See Append for the types of field.
func Req(op Op, fields ...any) Request { return Request{op, fields} }

// Create makes a node that is open to everyone.
func Create(path string, data []byte, flags int) Request {
	return Req(OpCreate, path, data, World(PermAll), flags)
}

// Delete removes a node of any version.
func Delete(path string) Request { return Req(OpDelete, path, -1) }

// SetData writes a node of any version.
func SetData(path string, data []byte) Request { return Req(OpSetData, path, data, -1) }

// GetData reads a node.
func GetData(path string, watch bool) Request { return Req(OpGetData, path, watch) }

// Exists reads a node's Stat.
func Exists(path string, watch bool) Request { return Req(OpExists, path, watch) }

// GetChildren lists a node, with its Stat.
func GetChildren(path string, watch bool) Request { return Req(OpGetChildren2, path, watch) }

// Multi makes one transaction of ops.
func Multi(ops ...Request) Request { return Req(OpMulti, ops) }

// Auth adds an identity to the connection.
func Auth(scheme, credential string) Request { return Req(OpAuth, 0, scheme, credential) }

// Body returns the encoded fields.
func (r Request) Body() []byte { return Append(nil, r.Fields...) }

// Frame returns the request as it is sent.
func (r Request) Frame(xid int32) []byte { return Frame(xid, int32(r.Op), Raw(r.Body())) }

// Frame encodes the fields, and puts their total length in front.
func Frame(fields ...any) []byte {
	b := Append(make([]byte, 4, 64), fields...)
	binary.BigEndian.PutUint32(b, uint32(len(b)-4))
	return b
}

// Append encodes each field by its type: int or int32, int64, bool, string,
// []byte, Raw, []string, []ACL, or []Request for the items of a multi.
func Append(b []byte, fields ...any) []byte {
	for _, field := range fields {
		switch v := field.(type) {
		case int:
			b = binary.BigEndian.AppendUint32(b, uint32(v))
		case int32:
			b = binary.BigEndian.AppendUint32(b, uint32(v))
		case int64:
			b = binary.BigEndian.AppendUint64(b, uint64(v))
		case bool:
			b = append(b, 0)
			if v {
				b[len(b)-1] = 1
			}
		case Raw:
			b = append(b, v...)
		case string:
			if v == Null {
				b = Append(b, -1)
			} else {
				b = append(Append(b, len(v)), v...)
			}
		case []byte:
			b = append(appendLength(b, v), v...)
		case []string:
			b = appendLength(b, v)
			for _, s := range v {
				b = Append(b, s)
			}
		case []ACL:
			b = appendLength(b, v)
			for _, a := range v {
				b = Append(b, a.Perms, a.Scheme, a.Name)
			}
		case []Request:
			for _, r := range v {
				b = Append(Append(b, int32(r.Op), false, -1), r.Fields...)
			}
			b = Append(b, -1, true, -1)
		default:
			panic(fmt.Sprintf("wire: no encoding for %T", field))
		}
	}
	return b
}

func appendLength[T any](b []byte, v []T) []byte {
	if v == nil {
		return Append(b, -1)
	}
	return Append(b, len(v))
}

func (r Request) String() string {
	shown := make([]string, len(r.Fields))
	for i, field := range r.Fields {
		shown[i] = show(field)
	}
	return fmt.Sprintf("%v(%s)", r.Op, strings.Join(shown, ", "))
}

func (id ID) String() string { return show(id.Scheme) + ":" + show(id.Name) }

func (a ACL) String() string { return fmt.Sprintf("%v=%d", a.ID, a.Perms) }

// show writes a field so that different values look different.
func show(field any) string {
	switch v := field.(type) {
	case string:
		if v == Null {
			return "null"
		}
		return fmt.Sprintf("%+q", v)
	case []byte:
		if v == nil {
			return "null"
		}
		if len(v) > 80 {
			return fmt.Sprintf("<%d bytes, crc %08x>", len(v), crc32.ChecksumIEEE(v))
		}
		return fmt.Sprintf("%+q", v)
	case Raw:
		return fmt.Sprintf("raw:%x", []byte(v))
	case []string:
		return showList(v)
	case []ACL:
		return showList(v)
	default:
		return fmt.Sprint(v)
	}
}

func showList[T any](list []T) string {
	if list == nil {
		return "null"
	}
	shown := make([]string, len(list))
	for i, item := range list {
		shown[i] = show(item)
	}
	return "[" + strings.Join(shown, " ") + "]"
}
