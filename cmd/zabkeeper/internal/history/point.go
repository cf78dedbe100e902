package history

import (
	"errors"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// A Point is a place in a history, given as a zxid or as a time. It is the value of a
// flag. The zero Point means that the flag was not given.
type Point struct {
	text   string
	byTime bool
	at     int64 // A zxid, or Unix milliseconds.
}

// Set implements pflag.Value.
func (p *Point) Set(text string) error {
	text = strings.TrimSpace(text)
	if zxid, err := znode.ParseHex(text); err == nil && zxid >= 0 {
		*p = Point{text: text, at: int64(zxid)}
		return nil
	}
	t, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1))
	if err != nil {
		return errors.New("give a zxid in hex after 0x, such as 0x100000a2f, " +
			"or a time with its seconds and its zone, such as 2026-03-01T14:30:00Z or 2026-03-01T15:30:00+01:00")
	}
	*p = Point{text: text, byTime: true, at: t.UnixMilli()}
	return nil
}

// Type implements pflag.Value.
func (*Point) Type() string { return "zxid|time" }

func (p *Point) String() string { return p.text }

// IsSet reports whether p names a place.
func (p *Point) IsSet() bool { return p.text != "" }

// Control returns p as a running server takes it.
func (p *Point) Control() control.Point {
	if p.byTime {
		return control.Point{Time: time.UnixMilli(p.at)}
	}
	return control.Point{Zxid: proto.Zxid(p.at).String()}
}

func (p *Point) place(zxid proto.Zxid, ms int64) int64 {
	if p.byTime {
		return ms
	}
	return int64(zxid)
}

func (p *Point) isBefore(zxid proto.Zxid, ms int64) bool {
	return p.IsSet() && p.at < p.place(zxid, ms)
}
func (p *Point) isAfter(zxid proto.Zxid, ms int64) bool { return p.IsSet() && p.at > p.place(zxid, ms) }
