package history

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// A Filter chooses txns or znodes.
type Filter struct {
	Path     string // The top of a subtree; "/" also lets through txns that have no path.
	From, To Point
	Session  *znode.Hex
}

func (f *Filter) passes(x *txn.Txn) bool {
	return !f.From.isAfter(x.Zxid, x.Time) && !f.To.isBefore(x.Zxid, x.Time) &&
		(f.Session == nil || *f.Session == znode.Hex(x.Session)) && (f.Path == "/" || f.touches(x.Op))
}

func (f *Filter) touches(op txn.Op) bool {
	within := func(path string) bool { return znode.Within(path, f.Path) }
	return within(op.Path) || slices.ContainsFunc(op.Paths, within) || slices.ContainsFunc(op.Parts, f.touches)
}

// Txns visits the logged txns that pass a filter. It goes on past damage, and
// then returns an error that says where that was.
func (d *Dir) Txns(f Filter, visit func(Txn) error) error {
	var damage []error
	var x txn.Txn
	for _, log := range d.Logs {
		err := d.files.ReadLog(log, func(e store.Entry) error {
			if e.Fault == "" {
				if err := x.Decode(e.Bytes); err != nil {
					e.Fault = err.Error()
				} else if f.passes(&x) {
					return visit(describe(&x))
				}
			}
			if e.Fault != "" && !e.Torn {
				damage = append(damage, fmt.Errorf("%s at offset %d: %s", log.Path, e.Offset, e.Fault))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return errors.Join(damage...)
}

// A Node is a znode for printing.
type Node struct {
	Path string `json:"path"`
	znode.Data
	ACL       []znode.ACL `json:"acl"`
	Container bool        `json:"container,omitempty"`
	TTL       int64       `json:"ttl_ms,omitempty"`
	Stat      znode.Stat  `json:"stat"`
}

// String is one line.
func (n Node) String() string {
	w := words{znode.Quoted(n.Path)}
	w.addData(n.Data)
	w.add(true, "acl=%s mzxid=%v mtime=%s version=%d", znode.Join(n.ACL), n.Stat.Mzxid, n.Stat.Mtime, n.Stat.Version)
	w.add(n.Stat.EphemeralOwner != 0, "session=%v", n.Stat.EphemeralOwner)
	w.add(n.Container, "container")
	w.add(n.TTL != 0, "ttl_ms=%d", n.TTL)
	return strings.Join(w, " ")
}

// Nodes visits the znodes under the filter's path that were last set at its From
// or later, and that its session owns.
func (s *State) Nodes(f Filter, visit func(Node) error) error {
	return s.Walk(f.Path, func(n znode.Node) error {
		if f.From.isAfter(n.Stat.Mzxid, n.Stat.Mtime) || f.Session != nil && *f.Session != znode.Hex(n.Stat.EphemeralOwner) {
			return nil
		}
		return visit(Node{n.Path, znode.DataOf(n.Data), n.ACL, n.Container, n.TTL, znode.StatOf(n.Stat)})
	})
}
