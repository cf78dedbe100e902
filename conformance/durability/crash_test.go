//go:build conformance

package durability

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

func TestKillUnderWriters(t *testing.T) {
	t.Parallel()
	harness.OnOneAndThree(t, testKillUnderWriters)
}

func testKillUnderWriters(t *testing.T, deploy harness.Deploy) {
	// snapCount is so small that kills also happen during snapshots and while the log rolls.
	c := deploy(t, subject(), harness.Config{Settings: []string{wiretest.LongSessions, smallLogs, "snapCount=300"}})
	var writers []*writer
	for i := range 4 {
		w := &writer{Session: wiretest.Open(t, c.Connect), root: fmt.Sprintf("/writer-%d", i)}
		w.Do(t, wire.Create(w.root, nil, wire.Persistent))
		writers = append(writers, w)
	}
	writers[0].Do(t, wire.Create("/visitors", nil, wire.Persistent))

	for round := range 8 {
		var crowd visitors
		var load sync.WaitGroup
		var acked, stopped atomic.Int64
		var killed atomic.Bool
		errs := make([]error, len(writers))
		for i, w := range writers {
			load.Go(func() { errs[i] = w.write(&acked); stopped.Add(1) })
		}
		load.Go(func() { crowd.come(c.Connect, &killed) })
		err := harness.Poll(func() error {
			if stopped.Load() == 0 && (acked.Load() < int64(200+97*round) || crowd.served.Load() < 2) {
				return fmt.Errorf("only %d writes and %d visitors", acked.Load(), crowd.served.Load())
			}
			return nil
		})
		early := stopped.Load() > 0
		killed.Store(true)
		c.Crash()
		load.Wait()
		harness.Check(t, err)
		if early {
			t.Fatalf("round %d: a writer stopped before the kill: %v", round, errors.Join(errs...))
		}

		for _, w := range writers {
			if !w.Resume(t, c.Connect) {
				t.Fatalf("round %d: the session of %s is lost", round, w.root)
			}
			w.verify(t)
		}
		crowd.verify(t, c.Connect, writers[0].Tree(t, "/visitors"))
	}
}

// A writer numbers its writes. Write n is a multi that creates the child named n and raises the parent's version. The
// child is ephemeral if n is odd.
type writer struct {
	*wiretest.Session
	root  string
	zxids []int64 // of the writes known to have happened
	sent  int
}

// write keeps requests in flight until the connection ends.
func (w *writer) write(acked *atomic.Int64) error {
	for w.sent < 1_000_000 {
		reqs := make([]wire.Request, 1+w.sent%23)
		for i := range reqs {
			name := strconv.Itoa(w.sent)
			reqs[i] = wire.Multi(wire.Create(w.root+"/"+name, []byte(name), w.sent%2), wire.Req(wire.OpSetData, w.root, []byte(name), w.sent))
			w.sent++
		}
		replies, err := w.Try(reqs...)
		for _, r := range replies {
			if r.Refused() {
				return fmt.Errorf("write %d of %s: %v", len(w.zxids), w.root, r)
			}
			w.zxids = append(w.zxids, r.Items[1].Stat.Mzxid)
			acked.Add(1)
		}
		if err != nil {
			return err
		}
	}
	return errors.New("no kill in a million writes")
}

// verify checks that every acknowledged write is there unchanged. Any number of unacknowledged writes may follow, but
// each must be whole and they must be in order.
func (w *writer) verify(t *testing.T) {
	t.Helper()
	nodes := w.Tree(t, w.root)
	kept := len(nodes) - 1
	if kept < len(w.zxids) || kept > w.sent || int(nodes[w.root].Version) != kept {
		t.Fatalf("%s has %d children and version %d; %d writes were acknowledged of %d sent", w.root, kept, nodes[w.root].Version, len(w.zxids), w.sent)
	}
	for i := range kept {
		name := strconv.Itoa(i)
		n := nodes[w.root+"/"+name]
		if i == len(w.zxids) {
			w.zxids = append(w.zxids, n.Czxid) // A client has now read this write, so it must never be lost either.
		}
		owner := int64(i%2) * w.Hello.Session
		if n.Data != strconv.Quote(name) || n.EphemeralOwner != owner || n.Czxid != w.zxids[i] || i > 0 && n.Czxid <= w.zxids[i-1] {
			t.Fatalf("%s/%s is %v, want zxid %d, later than the one before, and owner %d", w.root, name, n, w.zxids[i], owner)
		}
	}
	w.sent = kept
}

// visitors open sessions and create an ephemeral in each. Every second session is closed again.
type visitors struct {
	served atomic.Int64
	all    []*visitor
}

// visitor is a session whose opening was acknowledged.
type visitor struct {
	*wiretest.Session
	node                     string
	created, closing, closed bool
}

func (vs *visitors) come(connect string, killed *atomic.Bool) {
	for i := 0; i < 500 && !killed.Load(); i++ {
		s, err := wiretest.NewSession(connect)
		if err != nil {
			return
		}
		v := &visitor{Session: s, node: fmt.Sprintf("/visitors/%x", s.Hello.Session)}
		vs.all = append(vs.all, v)
		v.created = v.acknowledged(wire.Create(v.node, nil, wire.Ephemeral))
		v.closing = i%2 == 1
		if v.closing {
			v.closed = v.acknowledged(wire.Req(wire.OpCloseSession))
		}
		_ = s.Conn.Close()
		vs.served.Add(1)
	}
}

func (v *visitor) acknowledged(req wire.Request) bool {
	replies, err := v.Try(req)
	return err == nil && !replies[0].Refused()
}

func (vs *visitors) verify(t *testing.T, connect string, nodes map[string]wiretest.Node) {
	t.Helper()
	for _, v := range vs.all {
		_, exists := nodes[v.node]
		alive := v.Resume(t, connect)
		_ = v.Conn.Close()
		switch {
		case !alive && !v.closing:
			t.Errorf("the session of %s is lost", v.node)
		case alive && v.closed:
			t.Errorf("the closed session of %s is back", v.node)
		case alive && v.created && !exists:
			t.Errorf("%s is lost", v.node)
		case !alive && exists:
			t.Errorf("%s outlives its session", v.node)
		}
	}
}
