// Package znode holds the forms in which the commands print and read znodes.
package znode

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Hex is a zxid or a session id. In JSON it is text, since many readers round
// numbers of this size.
type Hex int64

func (h Hex) String() string { return proto.Zxid(h).String() }

// MarshalText implements encoding.TextMarshaler.
func (h Hex) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// ParseHex requires the prefix 0x. Without it a zxid is ambiguous, since file names have zxids in
// hex and other places have them in decimal.
func ParseHex(text string) (Hex, error) {
	digits, ok := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "0x")
	n, err := strconv.ParseUint(digits, 16, 64)
	if !ok || err != nil {
		return 0, errors.New("write it in hex after 0x, such as 0x100000a2f")
	}
	return Hex(n), nil
}

// Time formats a time that is given in Unix milliseconds.
func Time(ms int64) string { return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z") }

// Data is a znode's data in JSON. It is text if the data is printable, and otherwise base64. Null
// data has neither field.
type Data struct {
	Text   *string `json:"data,omitempty"`
	Base64 []byte  `json:"data_base64,omitempty"`
}

// DataOf returns b as text if it is printable, and otherwise as base64.
func DataOf(b []byte) Data {
	if b != nil && IsText(b) {
		return Data{Text: new(string(b))}
	}
	return Data{Base64: b}
}

// Bytes undoes DataOf.
func (d Data) Bytes() []byte {
	if d.Text != nil {
		return append([]byte{}, *d.Text...)
	}
	return d.Base64
}

// IsText reports whether b can go to a terminal as it is.
func IsText(b []byte) bool {
	return utf8.Valid(b) && !strings.ContainsFunc(string(b), func(r rune) bool {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	})
}

// Quoted quotes a name if it would not otherwise be printed as one word on one line.
func Quoted(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name || strings.Contains(name, " ") {
		return quoted
	}
	return name
}

// A Stat is proto.Stat for printing.
type Stat struct {
	Czxid          Hex    `json:"czxid"`
	Ctime          string `json:"ctime"`
	Mzxid          Hex    `json:"mzxid"`
	Mtime          string `json:"mtime"`
	Pzxid          Hex    `json:"pzxid"`
	Version        int32  `json:"version"`
	Cversion       int32  `json:"cversion"`
	Aversion       int32  `json:"aversion"`
	EphemeralOwner Hex    `json:"ephemeral_owner"`
	DataLength     int32  `json:"data_length"`
	NumChildren    int32  `json:"num_children"`
}

// StatOf converts the protocol's Stat for printing.
func StatOf(s proto.Stat) Stat {
	return Stat{Hex(s.Czxid), Time(s.Ctime), Hex(s.Mzxid), Time(s.Mtime), Hex(s.Pzxid),
		s.Version, s.Cversion, s.Aversion, Hex(s.EphemeralOwner), s.DataLength, s.NumChildren}
}

// String has a line for each field.
func (s Stat) String() string {
	return fmt.Sprintf("czxid: %v\nctime: %s\nmzxid: %v\nmtime: %s\npzxid: %v\nversion: %d\ncversion: %d\naversion: %d\n"+
		"ephemeral_owner: %v\ndata_length: %d\nnum_children: %d", s.Czxid, s.Ctime, s.Mzxid, s.Mtime, s.Pzxid,
		s.Version, s.Cversion, s.Aversion, s.EphemeralOwner, s.DataLength, s.NumChildren)
}

// A Node is a znode with its data, ACL, Stat and kind.
type Node struct {
	Path      string
	Data      []byte
	ACL       []ACL
	Stat      proto.Stat
	Container bool
	TTL       int64 // In milliseconds.
}
