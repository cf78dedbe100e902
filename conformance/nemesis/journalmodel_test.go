//go:build conformance

package nemesis

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// Every reply shows a zxid, and the log shows the zxid of every write that succeeded. That is a proposed order of all
// operations, so linearizability needs no search. The history is linearizable if each result is true at its zxid, and
// the zxids agree with each connection's order and with real time.

// An entry is a znode of the log.
type entry struct {
	path string
	zxid int64
}

type journalModel struct {
	entries map[string]entry // by token
	sets    []*call          // the writes of the register that took effect, in order
}

func (w *journal) check(final tree) error {
	m, err := newJournalModel(w.root, w.connections.list, final)
	if err != nil {
		return err
	}
	changes := m.changes(w, final)
	for _, conn := range w.connections.list {
		var exchanges []exchange
		for _, c := range conn.calls {
			exchanges = append(exchanges, c.exchange)
		}
		if err := cmp.Or(m.checkOrder(conn), m.checkResults(conn), checkConnection(changes, exchanges)); err != nil {
			return fmt.Errorf("%s: %w", conn.name, err)
		}
	}
	if value, version := m.registerAt(final["register"].stat.Mzxid); final["register"].data != value || int(version) != len(m.sets) {
		return fmt.Errorf("the register ends as %+v after %d writes", final["register"], len(m.sets))
	}
	return m.checkRealTime(w.connections.list)
}

func newJournalModel(root string, connections []*connection, final tree) (*journalModel, error) {
	sent := map[string]*call{}
	for _, conn := range connections {
		for _, c := range conn.calls {
			sent[c.token] = c
		}
	}
	m, last := &journalModel{entries: map[string]entry{}}, int64(0)
	for _, name := range slices.Sorted(maps.Keys(final)) {
		if !strings.HasPrefix(name, "log/") {
			continue
		}
		token, zxid := final[name].data, final[name].stat.Czxid
		switch earlier, again := m.entries[token]; {
		case again:
			return nil, fmt.Errorf("%s took effect twice, at %#x and %#x", token, earlier.zxid, zxid)
		case sent[token] == nil:
			return nil, fmt.Errorf("%s was never sent", token)
		case zxid <= last:
			return nil, fmt.Errorf("%s is numbered out of order", name)
		case sent[token].req.Op == wire.OpMulti:
			m.sets = append(m.sets, sent[token])
		}
		m.entries[token], last = entry{root + "/" + name, zxid}, zxid
	}
	return m, nil
}

// registerAt returns the register as the txn with this zxid left it.
func (m *journalModel) registerAt(zxid int64) (value string, version int32) {
	n := sort.Search(len(m.sets), func(i int) bool { return m.entries[m.sets[i].token].zxid > zxid })
	if n > 0 {
		value = m.sets[n-1].token
	}
	return value, int32(n)
}

func (m *journalModel) changes(w *journal, final tree) []change {
	all := []change{{final["register"].stat.Czxid, wire.Created, w.register()}, {final["log"].stat.Czxid, wire.Created, w.log()}}
	for _, c := range m.sets {
		all = append(all, change{m.entries[c.token].zxid, wire.DataChanged, w.register()})
	}
	for _, e := range m.entries {
		all = append(all, change{e.zxid, wire.Created, e.path})
	}
	slices.SortStableFunc(all, func(a, b change) int { return cmp.Compare(a.zxid, b.zxid) })
	return all
}

// zxid returns a call's place in the order, or 0 if it has none.
func (m *journalModel) zxid(c *call) int64 {
	if c.reply != nil {
		return c.reply.Zxid
	}
	return m.entries[c.token].zxid
}

// follows reports whether a call comes after a zxid. A write has a zxid of its own, even if it is refused.
func (m *journalModel) follows(c *call, zxid int64) bool {
	return m.zxid(c) > zxid || m.zxid(c) == zxid && !c.isWrite()
}

func (c *call) isWrite() bool {
	return slices.Contains([]wire.Op{wire.OpCreate, wire.OpMulti, wire.OpDelete, wire.OpCloseSession}, c.req.Op)
}

func (m *journalModel) checkOrder(conn *connection) error {
	var last int64
	var dropped *call
	for _, c := range conn.calls {
		switch zxid := m.zxid(c); {
		case zxid == 0 && c.req.Op == wire.OpCreate:
			dropped = c
		case zxid == 0:
		case dropped != nil:
			return fmt.Errorf("%v has overtaken %s, which never took effect", c.req, dropped.token)
		case !m.follows(c, last):
			return fmt.Errorf("%v at %#x is out of order after %#x", c.req, zxid, last)
		case c.reply == nil && conn.drained:
			return fmt.Errorf("%s took effect at %#x, and the member stopped without saying so", c.token, zxid)
		default:
			last = zxid
		}
	}
	return nil
}

func (m *journalModel) checkResults(conn *connection) error {
	for _, c := range conn.calls {
		if err := m.checkResult(c); err != nil {
			return fmt.Errorf("%v, answered by %v: %w", c.req, c.reply, err)
		}
	}
	return nil
}

func (m *journalModel) checkResult(c *call) error {
	if m.zxid(c) == 0 {
		return nil
	}
	want := wire.OK
	_, before := m.registerAt(m.zxid(c) - 1)
	if c.req.Op == wire.OpDelete {
		want = wire.NoNode
	} else if c.req.Op == wire.OpMulti && c.expects != anyVersion && c.expects != before {
		want = wire.BadVersion
	}
	e, kept := m.entries[c.token]
	switch {
	case kept && want != wire.OK:
		return fmt.Errorf("it took effect at %#x, although the version was %d", e.zxid, before)
	case c.reply == nil:
		return nil
	case result(*c.reply) != want:
		return fmt.Errorf("its true result is %v", want)
	case c.token != "" && want == wire.OK && !kept:
		return errors.New("it is lost")
	}
	value, version := m.registerAt(c.reply.Zxid)
	switch r := c.reply; {
	case r.Op == wire.OpGetData && (string(r.Data) != value || r.Stat.Version != version):
		return fmt.Errorf("the register was %q at version %d", value, version)
	case !kept:
	case r.Op == wire.OpCreate && (entry{r.Path, r.Zxid}) != e,
		r.Op == wire.OpMulti && (entry{r.Items[1].Path, r.Zxid} != e || r.Items[0].Stat.Version != version):
		return fmt.Errorf("it made %s at %#x, with the register at version %d", e.path, e.zxid, version)
	}
	return nil
}

// checkRealTime demands that each write and sync comes after all that any client had been told when it was sent.
func (m *journalModel) checkRealTime(connections []*connection) error {
	var ordered, answered []*call
	for _, conn := range connections {
		for _, c := range conn.calls {
			if m.zxid(c) != 0 && (c.isWrite() || c.req.Op == wire.OpSync) {
				ordered = append(ordered, c)
			}
			if c.reply != nil {
				answered = append(answered, c)
			}
		}
	}
	slices.SortFunc(ordered, func(a, b *call) int { return cmp.Compare(a.call, b.call) })
	slices.SortFunc(answered, func(a, b *call) int { return cmp.Compare(a.done, b.done) })
	var known int64
	for _, c := range ordered {
		for ; len(answered) > 0 && answered[0].done < c.call; answered = answered[1:] {
			known = max(known, answered[0].reply.Zxid)
		}
		if !m.follows(c, known) {
			return fmt.Errorf("not linearizable: %v is at %#x, and was sent after a reply at %#x", c.req, m.zxid(c), known)
		}
	}
	return nil
}

func TestJournalChecker(t *testing.T) {
	const first, second = "log/entry-0", "log/entry-1"
	// One connection watches the log, sets the register at zxid 5, reads it, and has two creates in doubt. Another syncs.
	type run struct {
		set, read, sync *call
		conn            *connection
		final           tree
	}
	at := func(token string, zxid int64) znode { return znode{token, wire.Stat{Czxid: zxid, Mzxid: zxid}} }
	for want, spoil := range map[string]func(run){
		"":                  func(r run) { r.final[second] = at("b", 6) },
		"took effect twice": func(r run) { r.final[second] = at("a", 6) },
		"never sent":        func(r run) { r.final[second] = at("x", 6) },
		"has overtaken":     func(r run) { r.final[second] = at("c", 6) },
		"without saying so": func(r run) { r.final[second], r.conn.drained = at("b", 6), true },
		"it is lost":        func(r run) { delete(r.final, first) },
		"it made":           func(r run) { r.set.reply.Items[1].Path = "/" + second },
		"the version was 0": func(r run) { r.set.expects = 3 },
		"true result is":    func(r run) { r.set.reply.Items[0].Err = wire.BadVersion },
		"the register was":  func(r run) { r.read.reply.Data = nil },
		"out of order":      func(r run) { r.read.reply.Zxid = 4 },
		"after the events":  func(r run) { r.set.events = nil },
		"register ends as":  func(r run) { r.final["register"] = at("", 1) },
		"not linearizable":  func(r run) { r.sync.reply.Zxid = 4 },
	} {
		var now time.Duration
		made := func(req wire.Request, token string, reply *wire.Reply) *call {
			now += 2
			if reply != nil {
				reply.Op = req.Op
			}
			return &call{exchange: exchange{req: req, reply: reply}, span: span{now, now + 1}, token: token}
		}
		stat := &wire.Stat{Version: 1}
		watch := made(wire.Req(wire.OpAddWatch, "/log", wire.ModePersistent), "", &wire.Reply{Zxid: 3})
		r := run{
			set:   made(wire.Multi(), "a", &wire.Reply{Zxid: 5, Items: []wire.Reply{{Stat: stat}, {Path: "/" + first}}}),
			read:  made(wire.GetData("/register", false), "", &wire.Reply{Zxid: 5, Data: []byte("a"), Stat: stat}),
			sync:  made(wire.Req(wire.OpSync), "", &wire.Reply{Zxid: 5}),
			final: tree{"register": {"a", wire.Stat{Czxid: 1, Mzxid: 5}}, "log": at("", 2), first: at("a", 5)},
		}
		r.set.events = []wire.Reply{{Zxid: 5, Event: wire.ChildrenChanged, Path: "/log"}}
		r.conn = &connection{calls: []*call{watch, r.set, r.read, made(wire.Req(wire.OpCreate), "b", nil), made(wire.Req(wire.OpCreate), "c", nil)}}
		spoil(r)
		w := &journal{}
		w.connections.add(r.conn, &connection{calls: []*call{r.sync}})
		wantVerdict(t, want, w.check(r.final), want)
	}
}
