//go:build conformance

package differential

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// side is one implementation, and the sessions that a run holds with it.
type side struct {
	*servers
	conns   [sessions]*wire.Conn
	hellos  [sessions]wire.Hello
	roles   [sessions]int
	early   [sessions][]wire.Reply // Events that arrived while a session waited for its server to catch up.
	started int64

	owners map[int64]int64 // Numbers the session ids in the order in which the sessions were opened.
	latest int64           // The last transaction that was shown.
	times  map[int64]int64 // The time that each zxid was first shown with.
}

// answer is what one side did in one step.
type answer struct {
	replies []wire.Reply
	remarks []string
}

func newSide(servers *servers) *side {
	return &side{servers: servers, started: time.Now().UnixMilli(), owners: map[int64]int64{}, times: map[int64]int64{0: 0}}
}

func (a *answer) remarkf(format string, args ...any) {
	a.remarks = append(a.remarks, fmt.Sprintf(format, args...))
}

// lines renders an answer, so that equal lines mean equal answers.
func (a answer) lines() []string {
	var lines []string
	for _, r := range a.replies {
		lines = append(lines, r.String())
	}
	return append(lines, a.remarks...)
}

// connect opens session i, or resumes it if it has an id.
func (s *side) connect(i, role int, h wire.Hello) (a answer) {
	h.Session, h.Password = s.hellos[i].Session, s.hellos[i].Password
	c, got, err := s.handshake(role, h)
	if err != nil {
		a.remarkf("broken: %v", err)
		return a
	}
	if h.Session == 0 && got.Session != 0 {
		s.owners[got.Session] = int64(len(s.owners) + 1)
	}
	s.conns[i], s.hellos[i], s.roles[i] = c, got, role
	a.remarkf("session %d protocol=%d timeout=%d password=%d bytes short=%t readOnly=%t",
		s.owners[got.Session], got.Protocol, got.Timeout, len(got.Password), got.Short, got.ReadOnly)
	return a
}

// receive reads n replies of session i. If last is true, the server must then close the connection.
func (s *side) receive(i, n int, last bool) (a answer) {
	replies, err := s.conns[i].Await(n)
	replies, s.early[i] = append(s.early[i], replies...), nil
	for k := range replies {
		s.normalize(&replies[k], &a)
		s.normalizeZxid(i, &replies[k])
	}
	a.replies = replies
	if err == nil && last {
		r, end := s.conns[i].Recv()
		if !errors.Is(end, wire.ErrClosed) {
			err = fmt.Errorf("in place of a close: %v, error %w", r, end)
		}
		s.hangUp(i)
	}
	if err != nil {
		a.remarkf("broken: %v", err)
	}
	return a
}

func (s *side) hangUp(i int) {
	if s.conns[i] != nil {
		_ = s.conns[i].Close()
		s.conns[i] = nil
	}
}

// normalize removes from a reply what two correct servers may differ in.
func (s *side) normalize(r *wire.Reply, a *answer) {
	r.Path = plainText(r.Path)
	r.Data = withoutPorts(r.Data)
	slices.Sort(r.Names)
	slices.SortFunc(r.IDs, compareIDs)
	// An auth entry becomes one digest entry per identity, in no fixed order.
	for rest := r.ACL; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[0].Scheme == "digest" && rest[n].Scheme == "digest" && rest[n].Perms == rest[0].Perms {
			n++
		}
		slices.SortFunc(rest[:n], func(x, y wire.ACL) int { return compareIDs(x.ID, y.ID) })
		rest = rest[n:]
	}
	if st := r.Stat; st != nil {
		s.checkTime(st.Czxid, st.Ctime, a)
		if st.Version != -1 {
			s.checkTime(st.Mzxid, st.Mtime, a)
		} else if !s.withinRun(st.Mtime) {
			// Only /zookeeper/config has that version, and each member takes its time from its own
			// clock.
			a.remarkf("broken: the configuration has the time %d, outside this run", st.Mtime)
		}
		st.Ctime, st.Mtime = 0, 0
		if owner, ok := s.owners[st.EphemeralOwner]; ok {
			st.EphemeralOwner = owner
		}
	}
	for k := range r.Items {
		s.normalize(&r.Items[k], a)
	}
}

// plainText hides where ZabKeeper differs on purpose, in text that no valid path can hold. Apache
// writes a character above U+FFFF as two surrogates, which is not UTF-8
// (BinaryOutputArchive.stringToByteBuffer). It also puts a single U+FFFD for a broken sequence of
// several bytes.
func plainText(s string) string {
	s = strings.ReplaceAll(s, "\xed\xa0\xbd\xed\xb8\x80", "\U0001f600")
	return replacements.ReplaceAllLiteralString(s, "\ufffd")
}

var replacements = regexp.MustCompile("\ufffd+")

func compareIDs(x, y wire.ID) int {
	return cmp.Or(cmp.Compare(x.Scheme, y.Scheme), cmp.Compare(x.Name, y.Name))
}

// checkTime checks that a transaction always shows the same time, and that this time lies within
// the run.
func (s *side) checkTime(zxid, shown int64, a *answer) {
	first, seen := s.times[zxid]
	switch {
	case seen && shown != first:
		a.remarkf("broken: zxid %#x has the times %d and %d", zxid, first, shown)
	case !seen && !s.withinRun(shown):
		a.remarkf("broken: zxid %#x has the time %d, outside this run", zxid, shown)
	}
	s.times[zxid] = shown
}

func (s *side) withinRun(shown int64) bool {
	const clockSteps = 60_000
	return shown >= s.started-clockSteps && shown <= time.Now().UnixMilli()+clockSteps
}
