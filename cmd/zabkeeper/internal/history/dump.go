package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// A Filter chooses txns or znodes.
type Filter struct {
	Path     string // The top of a subtree; "/" also lets through txns that have no path.
	From, To Point
	Session  *znode.Hex
}

func (f *Filter) passes(x *txn.Txn) bool { return f.concerns(x) && (f.Path == "/" || f.touches(x.Op)) }

// concerns reports whether a txn passes the filter, leaving the path out of account.
func (f *Filter) concerns(x *txn.Txn) bool {
	return !f.From.isAfter(x.Zxid, x.Time) && !f.To.isBefore(x.Zxid, x.Time) && (f.Session == nil || *f.Session == znode.Hex(x.Session))
}

func (f *Filter) touches(op txn.Op) bool {
	within := func(path string) bool { return znode.Within(path, f.Path) }
	return within(op.Path) || slices.ContainsFunc(op.Paths, within) || slices.ContainsFunc(op.Parts, f.touches)
}

// Txns visits the logged txns that pass a filter. It goes on past damage and gaps, and
// afterwards returns an error that says where they were. It is normal that the oldest logs
// have been purged, so what is missing for that reason is returned as notes instead,
// unless the filter's From asks for it.
func (d *Dir) Txns(f Filter, visit func(Txn) error) (notes []string, err error) {
	p := &dump{dir: d, filter: &f, last: beginning}
	var x txn.Txn
	for _, log := range d.Logs {
		err := d.files.ReadLog(log, func(e store.Entry) error {
			if e.Fault == "" {
				if err := x.Decode(e.Bytes); err != nil {
					e.Fault = err.Error()
				} else {
					p.follow(&x)
					if f.passes(&x) {
						return visit(describe(&x))
					}
				}
			}
			if e.Fault != "" && !e.Torn {
				p.faults = append(p.faults, fmt.Errorf("%s at offset %d: %s", log.Path, e.Offset, e.Fault))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if d.hasGap(p.last.zxid, end.zxid) {
		p.lacks(f.missing(p.last, end), false)
	}
	if n := len(p.unsure); n > 0 {
		p.lacks(fmt.Sprintf("%d sessions that began before the logs were closed from %v to %v, and may have had "+
			"more ephemerals than are shown", n, p.unsure[0], p.unsure[n-1]), true)
	}
	return p.notes, errors.Join(p.faults...)
}

// A dump is one run of Txns.
type dump struct {
	dir    *Dir
	filter *Filter

	last       place
	digest     uint64 // The tree's digest after the last txn, or 0 if it is not known.
	ephemerals *txn.Ephemerals
	known      proto.Zxid   // After this zxid, the ephemerals of sessions that began before the logs are known too.
	unsure     []proto.Zxid // The closeSession txns that may have deleted more ephemerals than are known.

	notes  []string
	faults []error
}

// lacks records that something is missing from the dump. usual says that a purge would
// explain it.
func (p *dump) lacks(what string, usual bool) {
	switch {
	case what == "":
	case usual && !p.filter.From.IsSet():
		p.notes = append(p.notes, what)
	default:
		p.faults = append(p.faults, errors.New(what))
	}
}

// follow checks for a gap before a txn. If the txn closes a session, follow adds the
// ephemerals that it deletes without listing them.
func (p *dump) follow(x *txn.Txn) {
	here, first := place{x.Zxid, x.Time}, p.last == beginning
	if here.zxid <= p.last.zxid {
		return // Apache can log the same txns twice.
	}
	if p.dir.hasGap(p.last.zxid, here.zxid) {
		p.lacks(p.filter.missing(p.last, here), first)
		p.ephemerals, p.known, p.digest = txn.NewEphemerals(nil), noLimit, 0
	} else if first {
		p.ephemerals, p.known = txn.NewEphemerals(nil), 0
	}
	if p.known == noLimit {
		p.learnEphemerals(here.zxid)
	}
	unsure := p.ephemerals.Follow(x) && x.Zxid <= p.known
	unchanged := x.HasDigest && x.Digest == p.digest // Then the txn has deleted nothing.
	if unsure && !unchanged && p.filter.concerns(x) {
		p.unsure = append(p.unsure, x.Zxid)
	}
	p.last = here
	if x.HasDigest {
		p.digest = x.Digest
	}
}

// learnEphemerals reads the snapshot that lies just before a txn, if there is one.
func (p *dump) learnEphemerals(next proto.Zxid) {
	i, _ := slices.BinarySearchFunc(p.dir.Snapshots, next, func(f store.File, zxid proto.Zxid) int { return cmp.Compare(f.Zxid, zxid) })
	if i == 0 || p.dir.Snapshots[i-1].Zxid < p.last.zxid || !next.Follows(p.dir.Snapshots[i-1].Zxid) {
		return
	}
	s := newState(p.dir.options)
	// If this snapshot cannot be read, the ephemerals stay unknown until the next snapshot,
	// and the dump says so.
	if p.dir.restore(s, p.dir.Snapshots[i-1]) != nil {
		return
	}
	for path, n := range s.walk("/") {
		// A fuzzy snapshot of Apache's may hold later ephemerals. Those are added when their txns
		// come.
		if _, ttl := n.Lifetime(); ttl == 0 && n.Stat().EphemeralOwner != 0 && n.Stat().Czxid <= s.Zxid() {
			p.ephemerals.Add(path, n.Stat().EphemeralOwner)
		}
	}
	p.known = s.Snapshot.End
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

// String describes the znode in one line.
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
