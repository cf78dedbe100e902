//go:build apps

package clickhouse

import (
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/proxy"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A use is an opcode, and the multi or multiRead in which it was an item, or 0.
type use struct{ op, within wire.Op }

// A recorder is a proxy in front of each server, which counts what clients send.
type recorder struct {
	addrs []string

	mu       sync.Mutex
	versions []int // of the handshakes
	uses     map[use]int
	largest  int // the size of the largest multiRead
}

func record(t *testing.T, servers ...*harness.Server) *recorder {
	r := &recorder{uses: map[use]int{}}
	for _, s := range servers {
		addr := harness.FreePort(t).Addr()
		proxy.Serve(t, addr, s.Addr, proxy.Way{Valve: proxy.NewValve(), Editor: r.follow}, proxy.Way{Valve: proxy.NewValve()})
		r.addrs = append(r.addrs, addr)
	}
	return r
}

// The protocol versions of ClickHouse's handshakes.
const (
	plain      = 0
	compressed = 10
	longXids   = 11
	traced     = 12
)

// follow returns the reader of one connection.
func (r *recorder) follow() func([]byte) {
	var stream []byte
	xidSize := 0 // until the handshake has passed
	return func(chunk []byte) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for stream = append(stream, chunk...); len(stream) >= 8; {
			size := 4 + number(stream)
			if xidSize == 0 {
				size += map[int]int{longXids: 1, traced: 2}[number(stream[4:])] // The options are not in the length.
			}
			if len(stream) < size {
				return
			}
			if xidSize > 0 {
				r.count(stream[4+xidSize : size])
			} else {
				version := number(stream[4:])
				r.versions, xidSize = append(r.versions, version), 4
				if version == longXids {
					xidSize = 8
				}
			}
			stream = stream[size:]
		}
	}
}

func number(b []byte) int { return int(int32(binary.BigEndian.Uint32(b))) }

// count takes a request from its opcode on.
func (r *recorder) count(request []byte) {
	op := wire.Op(number(request))
	r.uses[use{op: op}]++
	if op == wire.OpMultiRead {
		r.largest = max(r.largest, len(request))
	}
	if op != wire.OpMulti && op != wire.OpMultiRead {
		return
	}
	const headerSize = 9
	for rest := request[4:]; len(rest) > headerSize; {
		item := wire.Op(number(rest))
		r.uses[use{item, op}]++
		rest = skipItem(item, rest[headerSize:])
	}
}

// afterPath gives the size of what follows an item's path, or its data and ACL if it has them.
var afterPath = map[wire.Op]int{
	wire.OpCreate: 4, wire.OpCreateIfNotExists: 4, wire.OpSetData: 4, wire.OpDelete: 4, wire.OpCheck: 4,
	wire.OpCheckNotExists: 4, wire.OpRemoveRecursive: 4, wire.OpCheckStat: 72,
	wire.OpExists: 1, wire.OpGetData: 1, wire.OpGetChildren2: 1, wire.OpFilteredList: 2, wire.OpListWithStatAndData: 4,
}

func skipItem(op wire.Op, b []byte) []byte {
	size, known := afterPath[op]
	if !known {
		panic("ClickHouse has sent an item that the recorder does not know: " + op.String())
	}
	skipText := func(b []byte) []byte { return b[4+number(b):] }
	b = skipText(b)
	switch op {
	case wire.OpSetData:
		b = skipText(b)
	case wire.OpCreate, wire.OpCreateIfNotExists:
		b = skipText(b)
		entries := number(b)
		for b = b[4:]; entries > 0; entries-- {
			b = skipText(skipText(b[4:]))
		}
	}
	return b[size:]
}

// take returns the counts since its last call.
func (r *recorder) take() map[use]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	uses := maps.Clone(r.uses)
	clear(r.uses)
	return uses
}

// requests is like take, but returns the number of all requests other than pings.
func (r *recorder) requests() (n int) {
	for u, count := range r.take() {
		if u.within == 0 && u.op != wire.OpPing {
			n += count
		}
	}
	return n
}

// wantUsed is like take, and fails the test for each use that has not occurred.
func (r *recorder) wantUsed(t *testing.T, uses ...use) {
	t.Helper()
	counts := r.take()
	for _, u := range uses {
		if counts[u] == 0 {
			t.Errorf("ClickHouse has not sent %v", u)
		}
		t.Logf("%v: %d", u, counts[u])
	}
}

// wantOversized fails the test unless a multiRead since its last call has exceeded the default jute.maxbuffer.
func (r *recorder) wantOversized(t *testing.T) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.largest <= 1<<20 {
		t.Errorf("the largest multiRead had only %d bytes", r.largest)
	}
	r.largest = 0
}

func (r *recorder) handshakes() []int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.versions)
}

func (u use) String() string {
	if u.within == 0 {
		return u.op.String()
	}
	return u.op.String() + " in a " + u.within.String()
}
