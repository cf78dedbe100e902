package wiretest

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	// retryPause keeps a Writer that has no connection from taking a core away from the election.
	retryPause = time.Millisecond
	// tryLimit ends a dial to a deleted pod's address, and a handshake that Apache leaves unanswered while it changes its role.
	tryLimit = time.Second
)

// A Writer keeps writes to one znode in flight, and fails if one is lost, doubled or out of order. Write n stores the
// number n, and must give the znode version n. When the connection ends, the Writer resumes its session, reads how far
// the writes got, and sends the others again.
type Writer struct {
	addrs    []string
	path     string
	inFlight int

	conn    *wire.Conn
	session wire.Hello
	applied int         // the last write that is known to have happened
	sent    []time.Time // when each later one was first sent

	pause    atomic.Int64 // after each reply, in nanoseconds
	stopping atomic.Bool
	done     chan struct{}
	err      error // valid once done is closed

	mu    sync.Mutex
	tally Tally
}

// A Tally is what a Writer has seen so far.
type Tally struct {
	Addr         string // of its server
	Acknowledged int
	Epoch        int64 // of the last acknowledged write
	Reconnects   int
	Unanswered   int           // writes that happened, though their connection ended without a reply
	LongestWait  time.Duration // from first sending a write to learning that it has happened
}

// StartWriter creates a znode and begins to write. It connects to the first address, and later to each in turn.
func StartWriter(inFlight int, addrs ...string) (*Writer, error) {
	w := &Writer{addrs: addrs, inFlight: inFlight, session: wire.Hello{Timeout: 40_000}, done: make(chan struct{})}
	if err := w.connect(addrs[0], wire.Patience); err != nil {
		return nil, err
	}
	created, err := w.do(wire.Create("/writer-", []byte("0"), wire.Sequential))
	if err != nil {
		return nil, errors.Join(err, w.conn.Close())
	}
	w.path = created.Path
	go func() {
		defer close(w.done)
		w.err = w.run()
		_ = w.conn.Close()
	}()
	return w, nil
}

// Tally may be called at any time.
func (w *Writer) Tally() Tally {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tally
}

// Pace makes the Writer pause after each reply from now on. Zero lets it write as fast as it can, as it does at first.
func (w *Writer) Pace(pause time.Duration) { w.pause.Store(int64(pause)) }

func (w *Writer) update(change func(*Tally)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.tally)
}

// AwaitWrites returns once a write that was sent after this call has been acknowledged.
func (w *Writer) AwaitWrites() error {
	goal := w.Tally().Acknowledged + w.inFlight + 1
	var failure error
	err := harness.Poll(func() error {
		select {
		case <-w.done:
			failure = errors.Join(errors.New("the writer has ended"), w.err)
		default:
			if tally := w.Tally(); tally.Acknowledged < goal {
				return fmt.Errorf("the writer has got no further than %+v", tally)
			}
		}
		return nil
	})
	return errors.Join(err, failure)
}

// Stop waits for the writes in flight, and checks the znode. It may be called again.
func (w *Writer) Stop() error {
	w.stopping.Store(true)
	<-w.done
	return w.err
}

func (w *Writer) run() error {
	for turn := 0; ; {
		if err := w.write(); !errors.Is(err, wire.ErrClosed) {
			return err
		}
		_ = w.conn.Close()
		var znode wire.Reply
		for began := time.Now(); ; time.Sleep(retryPause) {
			turn++
			err := w.connect(w.addrs[turn%len(w.addrs)], tryLimit)
			if err == nil {
				if znode, err = w.read(); err == nil {
					break
				}
				_ = w.conn.Close()
			}
			if errors.Is(err, errExpired) || w.stopping.Load() || time.Since(began) > harness.Patience {
				return fmt.Errorf("resuming the session of %s: %w", w.path, err)
			}
		}
		before := w.applied
		if err := w.reconcile(znode); err != nil {
			return err
		}
		w.update(func(t *Tally) { t.Reconnects, t.Unanswered = t.Reconnects+1, t.Unanswered+w.applied-before })
	}
}

// write returns when the Writer has been stopped, or something has failed.
func (w *Writer) write() error {
	for onWire := 0; ; onWire-- {
		var reqs []wire.Request
		for ; onWire < len(w.sent) || onWire < w.inFlight && !w.stopping.Load(); onWire++ {
			if onWire == len(w.sent) {
				w.sent = append(w.sent, time.Now())
			}
			reqs = append(reqs, wire.SetData(w.path, []byte(strconv.Itoa(w.applied+onWire+1))))
		}
		if onWire == 0 {
			znode, err := w.read()
			if err != nil {
				return err
			}
			return w.reconcile(znode)
		}
		if len(reqs) > 0 {
			_ = w.conn.Send(reqs...) // Replies may have come before a close, and Recv reports the close after them.
		}
		r, err := w.conn.Recv()
		if err != nil {
			return err
		}
		if r.Err != wire.OK || int(r.Stat.Version) != w.applied+1 || r.Zxid <= w.session.LastZxid {
			return fmt.Errorf("after zxid %#x, write %d to %s gave %v", w.session.LastZxid, w.applied+1, w.path, r)
		}
		w.session.LastZxid = r.Zxid
		w.advance()
		w.update(func(t *Tally) { t.Acknowledged, t.Epoch = t.Acknowledged+1, r.Zxid>>32 })
		time.Sleep(time.Duration(w.pause.Load()))
	}
}

// advance notes that the oldest write in flight has happened.
func (w *Writer) advance() {
	w.update(func(t *Tally) { t.LongestWait = max(t.LongestWait, time.Since(w.sent[0])) })
	w.applied, w.sent = w.applied+1, w.sent[1:]
}

func (w *Writer) read() (wire.Reply, error) {
	return w.do(wire.Req(wire.OpSync, w.path), wire.GetData(w.path, false))
}

// reconcile checks that the znode shows all acknowledged writes and a first part of the others.
func (w *Writer) reconcile(znode wire.Reply) error {
	version := int(znode.Stat.Version)
	if version < w.applied || version > w.applied+len(w.sent) || string(znode.Data) != strconv.Itoa(version) {
		return fmt.Errorf("after %d writes, and with %d in flight, %s is %v", w.applied, len(w.sent), w.path, znode)
	}
	for w.applied < version {
		w.advance()
	}
	return nil
}

// do returns the last reply to requests that must all succeed.
func (w *Writer) do(reqs ...wire.Request) (last wire.Reply, err error) {
	replies, err := w.conn.Do(reqs...)
	for _, last = range replies {
		if last.Refused() {
			return last, fmt.Errorf("unexpected reply: %v", last)
		}
	}
	return last, err
}

var errExpired = errors.New("the session has expired")

// connect opens the session, or resumes it.
func (w *Writer) connect(addr string, limit time.Duration) error {
	conn, err := wire.DialWithin(addr, limit)
	if err != nil {
		return err
	}
	defer time.AfterFunc(limit, func() { _ = conn.Close() }).Stop()
	var answer wire.Hello
	if err = conn.SendRaw(w.session.Frame()); err == nil {
		answer, err = conn.RecvHello()
	}
	if err == nil && answer.Session == 0 {
		err = errExpired
	}
	if err != nil {
		_ = conn.Close()
		return err
	}
	w.conn, w.session.Session, w.session.Password = conn, answer.Session, answer.Password
	w.update(func(t *Tally) { t.Addr = addr })
	return nil
}
