// Package clients records the address and the identities of each session, which no txn has. The record is bounded, is
// kept in a file of its own, and decides nothing: a server works as well without it.
package clients

import (
	"bytes"
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

const (
	// Changes are gathered before they go to the file and to the other members, so that a short session takes one entry.
	// Each change lengthens the next wait, up to lag, since it is the writes and wake-ups that cost.
	minLag, lagPerChange, lag = 50 * time.Millisecond, 5 * time.Millisecond, 250 * time.Millisecond
	// maxPending bounds the changes that have been gathered. A session makes three as a rule.
	maxPending = 1 << 16
)

// Options are the settings of a Record.
type Options struct {
	Member quorum.ServerID
	Files  vfs.FS
	Dir    string // The version-2 directory under dataDir.
	Log    zerolog.Logger

	Secret   func() [32]byte                  // Returns the key for fingerprints.
	Sessions func() map[proto.SessionID]int32 // Returns the global sessions that are alive.
}

// A Record has the connections of this server's clients, and copies of the other members'. Any goroutine may use it.
type Record struct {
	options Options
	budget  budget
	bell    chan struct{}
	names   nameCache

	pendingLock sync.Mutex // It is held only for a moment, since the replica takes it.
	pending     []change
	dropped     int

	lock      sync.Mutex
	histories Histories
	spare     []change        // The memory for the next pending.
	grown     int             // How much has been added since the last trim.
	changed   []connectionKey // This server's connections that the feeds have yet to be given.
	feeds     map[*feed]struct{}
}

type change struct {
	frontend.Change
	name string // That of the identity, which may be large, and is let go.
	at   int64
}

type connectionKey struct {
	session proto.SessionID
	address netip.AddrPort
	since   int64
}

// New returns an empty Record.
func New(o Options) *Record {
	return &Record{options: o, budget: defaultBudget(), bell: make(chan struct{}, 1), histories: Histories{}, feeds: map[*feed]struct{}{}}
}

// Note implements frontend.Options.Record. It never waits.
func (r *Record) Note(c frontend.Change) {
	noted := change{Change: c, at: time.Now().UnixMilli()}
	if c.Kind == frontend.Identified {
		noted.name, noted.ID = r.names.of(c.ID, r.options.Secret()), proto.ID{}
	}
	r.pendingLock.Lock()
	defer r.pendingLock.Unlock()
	if len(r.pending) == maxPending {
		r.dropped++
		return
	}
	if r.pending = append(r.pending, noted); len(r.pending) == 1 {
		r.ring()
	}
}

func (r *Record) ring() {
	select {
	case r.bell <- struct{}{}:
	default:
	}
}

// absorb applies the pending changes. The lock must be held.
func (r *Record) absorb() {
	r.pendingLock.Lock()
	pending, dropped := r.pending, r.dropped
	r.pending, r.dropped = r.spare, 0
	r.pendingLock.Unlock()
	if dropped > 0 {
		r.options.Log.Warn().Int("changes", dropped).Msg("the record of clients has fallen behind, and leaves some out")
	}
	for i := range pending {
		r.apply(&pending[i])
	}
	if r.spare = nil; cap(pending) <= maxPending/8 { // A burst must not keep its memory.
		r.spare = pending[:0]
	}
}

func (r *Record) apply(ch *change) {
	address := netip.AddrPortFrom(ch.Address.Addr().Unmap(), ch.Address.Port())
	c := Connection{
		Session: ch.Session, Member: r.options.Member, Address: address, Since: ch.at, First: ch.Zxid,
		Opened: ch.Kind == frontend.Opened, Local: ch.Local,
	}
	if ch.Kind == frontend.Identified || ch.Kind == frontend.Disconnected {
		own := r.latest(ch.Session, func(c *Connection) bool { return c.Address == address })
		if own == nil {
			return
		}
		if c = *own; ch.Kind == frontend.Identified {
			c.Identities = withIdentity(c.Identities, Identity{ch.name, ch.Zxid})
		} else {
			c.Ended, c.Last, c.Wrote = ch.at, ch.Zxid, ch.Wrote
		}
	}
	if r.add(c) {
		r.changed = append(r.changed, connectionKey{c.Session, c.Address, c.Since})
	}
}

// latest finds one of this server's own connections.
func (r *Record) latest(id proto.SessionID, matches func(*Connection) bool) *Connection {
	all := r.histories[id]
	for i := len(all) - 1; i >= 0; i-- {
		if all[i].Member == r.options.Member && matches(&all[i]) {
			return &all[i]
		}
	}
	return nil
}

// add reports whether c is news.
func (r *Record) add(c Connection) bool {
	before := r.histories[c.Session]
	r.grown -= weight(before)
	after, news := merged(before, c)
	after = thinned(after)
	r.histories[c.Session] = after
	r.grown += weight(after)
	return news
}

// Copy takes a frame of another member's connections.
func (r *Record) Copy(frame []byte) error {
	connections, err := Decode(frame)
	r.lock.Lock()
	defer r.lock.Unlock()
	news := false
	for _, c := range connections {
		news = r.add(c) || news
	}
	if news {
		r.publish([][]byte{bytes.Clone(frame)}, false)
	}
	r.trimIfDue()
	return err
}

// flush gives the feeds what has changed on this server, and returns how many changes that was.
func (r *Record) flush() (changes int) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.absorb()
	var news frames
	done := make(map[connectionKey]struct{}, len(r.changed)/2)
	for _, key := range r.changed {
		if _, again := done[key]; again {
			continue
		}
		done[key] = struct{}{}
		if c := r.latest(key.session, func(c *Connection) bool { return c.Since == key.since && c.Address == key.address }); c != nil {
			news.add(c)
		}
	}
	changes, r.changed = len(r.changed), nil
	r.publish(news.seal(), true)
	r.trimIfDue()
	return changes
}

// Run keeps the feeds and the file up to date until ctx ends, and then writes what is left.
func (r *Record) Run(ctx context.Context) {
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	var writer sync.WaitGroup
	writer.Go(func() { r.keepFile(writing) }) // A disk that hangs must not keep the record from being trimmed.
	for stopping, changes := false, 0; !stopping; {
		pause(ctx, min(time.Duration(changes)*lagPerChange, lag-minLag))
		select {
		case <-r.bell:
			pause(ctx, minLag)
		case <-ctx.Done():
		}
		stopping = ctx.Err() != nil
		changes = r.flush()
	}
	stopWriting()
	writer.Wait()
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// EndAll notes that this server's connections have ended by the txn last. That is for a stop, and for the start after a crash.
func (r *Record) EndAll(last proto.Zxid) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.absorb()
	now := time.Now().UnixMilli()
	for _, all := range r.histories {
		for i := range all {
			if c := &all[i]; c.Member == r.options.Member && c.Ended == 0 {
				c.Ended, c.Last, c.Wrote = now, last, true // Whether it has written is unknown.
				r.changed = append(r.changed, connectionKey{c.Session, c.Address, c.Since})
			}
		}
	}
	r.ring()
}

// Of returns what is known of these sessions.
func (r *Record) Of(sessions []proto.SessionID) (connections []Connection) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.absorb()
	for _, id := range sessions {
		connections = append(connections, r.histories[id]...)
	}
	return connections
}

// Encode returns frames for Decode.
func Encode(connections []Connection) [][]byte {
	var all frames
	for _, c := range connections {
		all.add(&c)
	}
	return all.seal()
}
