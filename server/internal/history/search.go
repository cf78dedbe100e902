package history

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// A search goes back in time, one snapshot after the other, so that it can end early. From each snapshot it replays the
// logs up to where the search has got.
type search struct {
	*Query
	files  *Files
	rights *rights

	upper    proto.Zxid // The txns after it have been searched.
	from     point      // The first of those.
	room     int        // How many more bytes the answer may have.
	searched bool
	answer   control.ZnodeHistory
}

// Search returns the changes up to a txn that is committed and logged. They take about maxBytes at most, but the newest
// is there whatever its size.
func (f *Files) Search(q *Query, c Caller, through proto.Zxid, maxBytes int) (control.ZnodeHistory, error) {
	s := &search{Query: q, files: f, rights: newRights(c, q.path), upper: through, room: maxBytes}
	s.answer = control.ZnodeHistory{Path: q.path, Through: through.String(), Reach: control.ReachFiles, Changes: []control.Change{}, Notes: []string{}}
	reached, err := s.fromSnapshots()
	if err == nil && s.answer.Reach == control.ReachFiles {
		err = s.fromLogsAlone(reached)
	}
	if err == nil && !s.searched {
		err = fmt.Errorf("the logs do not lead to %v: they are damaged, or were replaced during the search; try again", through)
	}
	if s.from.zxid != 0 {
		s.answer.From = s.from.describe()
	}
	_, s.answer.Exists = c.CurrentACL(q.path)
	return s.answer, err
}

// fromSnapshots returns the txn after which it has met a gap, or 0.
func (s *search) fromSnapshots() (reached proto.Zxid, err error) {
	for _, snapshot := range slices.Backward(s.files.contents.Snapshots) {
		if snapshot.Zxid > s.upper {
			continue
		}
		p := &span{search: s, base: &snapshot, after: snapshot.Zxid}
		switch err := p.run(); {
		case errors.Is(err, errUnfit):
			continue
		case errors.Is(err, errGap):
			return p.last, nil
		case err != nil:
			return 0, err
		}
		if s.take(p); s.answer.Reach != control.ReachFiles {
			break
		}
	}
	return 0, nil
}

// fromLogsAlone searches the txns from which no snapshot is left. It begins with the oldest log from which there is no gap.
func (s *search) fromLogsAlone(reached proto.Zxid) error {
	for _, log := range s.files.contents.Logs {
		if log.Zxid <= reached || log.Zxid > s.upper {
			continue
		}
		p := &span{search: s, after: log.Zxid - 1}
		if err := p.run(); errors.Is(err, errGap) {
			reached = p.last
			continue
		} else if err != nil {
			return err
		}
		if !s.rights.readsAll {
			s.note("No snapshot is left from before %v. Up to there, only znodes whose ACL is in the logs are shown.", s.upper)
		} else {
			s.note("No snapshot is left from before %v. Up to there, older values may be unknown, and the close of a session may lack ephemerals.", s.upper)
		}
		s.take(p)
		break
	}
	return nil
}

func (s *search) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.answer.Notes, text) {
		s.answer.Notes = append(s.answer.Notes, text)
	}
}

// take adds the changes of a span to the answer, now that all later ACLs are known.
func (s *search) take(p *span) {
	a := &s.answer
	s.upper, s.searched = p.exactAfter, true
	if p.first.zxid != 0 {
		s.from = p.first
	}
	for _, c := range slices.Backward(p.changes.items) {
		switch {
		case !s.shows(&c):
		case len(a.Changes) == s.limit || len(a.Changes) > 0 && c.size() > s.room:
			a.More = true
		case !a.More:
			a.Changes, s.room = append(a.Changes, s.describe(&c)), s.room-c.size()
		}
	}
	if p.refused != nil {
		s.shows(p.refused)
	}
	a.More = a.More || p.skipped || p.changes.dropped != nil && (s.recursive || s.shows(p.changes.dropped))
	switch {
	case a.More, s.upper < s.since.zxid, p.first.zxid != 0 && p.first.ms < s.since.ms:
		a.Reach = control.ReachAsked
	case p.base != nil && p.after.Counter() == 0 && p.exactAfter == p.after && s.files.newest[p.after] == 0:
		a.Reach = control.ReachBeginning
	case len(a.Changes) == s.limit: // To learn whether there is another could take all the files.
		a.More, a.Reach = true, control.ReachAsked
	}
}

// shows reports whether the caller may see a change. If not, it records that in the answer, unless that would give away a name.
func (s *search) shows(c *change) bool {
	listed := c.listed
	for above := range s.rights.listers(c.path) {
		listed = listed && s.rights.stayedOpen(above, c.zxid)
	}
	readable := c.readable && s.rights.stayedOpen(c.path, c.zxid)
	s.answer.Withheld = s.answer.Withheld || listed && !readable
	return readable && (listed || c.path == s.path)
}

func (s *search) describe(c *change) control.Change {
	d := control.Change{
		Zxid: c.zxid.String(), Time: time.UnixMilli(c.ms).UTC(), Path: c.path, Type: c.op.Name(),
		Before: c.before.describe(!s.rights.seesDigests(c.path, c.before.acl)), After: c.after.describe(!s.rights.seesDigests(c.path, c.after.acl)),
	}
	switch {
	case c.op.IsCreate():
		d.Type = txn.Create.Name()
	case c.op == txn.DeleteContainer:
		d.Type = txn.Delete.Name()
	}
	if d.Cause = c.cause(); c.op != txn.DeleteContainer {
		d.Session = c.session.String()
	}
	return d
}

// A change is what one txn did to one znode.
type change struct {
	point
	path          string
	session       proto.SessionID
	cxid          int32
	txn, op       txn.Type
	before, after znode

	// These say whether, at the time, the caller could read the znode, and could list its way to it.
	readable, listed bool
}

func (c change) size() int { return 4*entryBytes + len(c.path) + c.before.size() + c.after.size() }

func (c *change) cause() control.Cause {
	switch {
	case c.txn == txn.Multi:
		return control.CauseMulti
	case c.txn == txn.CloseSession && c.cxid == 0: // A client numbers its requests from 1, and a leader's own have no number.
		return control.CauseExpired
	case c.txn == txn.CloseSession:
		return control.CauseClosed
	case c.op != txn.DeleteContainer:
		return ""
	case c.before.container:
		return control.CauseContainer
	case c.before.ttl != 0:
		return control.CauseTTL
	}
	return control.CauseReaped
}
