package datatree

import (
	"bytes"
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute"
)

// This file shows a tree in the form in which the members of an ensemble can compare theirs. The digest does not do for
// that: it leaves out ACLs, sessions and all below /zookeeper, and is never worked out again from what is stored.

// A Replicated is the parts of a znode that must be the same on every server at one zxid.
type Replicated struct {
	Path, Data, ACL, Stat []byte
}

// ReplicatedSessions returns the sessions and their timeouts, encoded.
func (s *Snapshot) ReplicatedSessions() (b []byte) {
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		b = jute.AppendInt(jute.AppendLong(b, id), s.sessions[id])
	}
	return b
}

// Len counts the znodes. It must not be called once Encode has begun.
func (s *Snapshot) Len() int64 { return znode{s.top, 0}.usage().count }

// Replicated yields each znode before its children, and those in the order of their names. The root's path is empty.
// A result is valid until the next. It must not be called once Encode has begun.
func (s *Snapshot) Replicated(yield func(*Replicated) bool) {
	s.yieldReplicated(znode{s.top, 0}, new(Replicated), yield)
}

func (s *Snapshot) yieldReplicated(n znode, r *Replicated, yield func(*Replicated) bool) bool {
	e := n.entry()
	if string(r.Path) == configPath { // Each server writes it from its own files.
		e.meta, e.data = meta{}, nil
	} else if bytes.HasPrefix(r.Path, []byte(quotaPath+"/")) && string(n.name()) == statsName { // Each counts again at a start.
		e.data = nil
	}
	r.Data, r.Stat = jute.AppendBuffer(r.Data[:0], e.data), appendHashed(r.Stat[:0], &e.meta, &meta{})
	r.ACL = append(r.ACL[:0], s.acls[n.aclID()].encoded...)
	more, length := yield(r), len(r.Path)
	n.eachChild(func(child znode) bool {
		r.Path = append(append(r.Path[:length], '/'), child.name()...)
		more = more && s.yieldReplicated(child, r, yield)
		return more
	})
	return more
}
