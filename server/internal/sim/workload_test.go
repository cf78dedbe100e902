package sim

import (
	"fmt"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file has the requests that the clients of a random run send.

var paths = []string{"/a", "/b", "/a/c", "/a/d"}

// work keeps a client connected and sending requests for as long as *busy is true. Now and then the
// client moves to another server, or is silent until its session has expired.
func (c *client) work(busy *bool) {
	w := c.world
	switch {
	case !*busy:
		c.disconnect()
		return
	case c.conn == nil || w.now > c.heard+sessionTimeout/2 || c.joined && w.chance(0.03):
		c.connect(pick(w, w.servers))
	case c.joined && len(c.sent) < 8:
		for range 1 + w.random.IntN(4) {
			c.do(c.randomCall())
		}
	}
	pause := tick / 2
	if !c.joined {
		pause = tick / 8
	}
	if c.joined && w.chance(0.01) {
		pause = 2 * sessionTimeout
	}
	w.after(w.upTo(pause), func() { c.work(busy) })
}

// sendWrites has some clients send a write, and runs only briefly, so that the writes are still in
// flight when the next fault comes. A fault in an idle ensemble would find few bugs.
func (w *world) sendWrites() {
	for _, c := range w.clients {
		if c.joined && w.chance(0.6) {
			c.do(setData(pick(w, paths), fmt.Sprint(c.name, "-", w.events)))
		}
	}
	w.run(w.upTo(2 * (w.maxDelay + w.maxDiskTime)))
}

func (c *client) randomCall() *call {
	w := c.world
	path, data := pick(w, paths), fmt.Sprint(c.name, "-", w.events)
	switch n := w.random.IntN(100); {
	case n < 25:
		return setData(path, data)
	case n < 45:
		return create(path, data, pick(w, []proto.CreateMode{proto.Persistent, proto.Ephemeral, proto.Container}))
	case n < 50:
		return create("/s", data, pick(w, []proto.CreateMode{proto.PersistentSequential, proto.EphemeralSequential}))
	case n < 56:
		return remove(path)
	case n < 61:
		return multi(setData(path, data), setData(pick(w, paths), data))
	case n < 88:
		return getData(path, w.chance(0.5))
	case n < 96:
		return syncCall()
	case n < 97:
		return &call{op: proto.OpCloseSession}
	}
	return &call{op: proto.OpPing}
}

// randomReconfig has a client add a server, remove one, or replace the whole membership. It often
// schedules a fault for the time when the reconfig is under way.
func (w *world) randomReconfig() {
	c, s := pick(w, w.clients), pick(w, w.servers)
	if !c.joined {
		return
	}
	line := func(s *server) string { return serverLine(s.id, w.chance(0.25)) }
	switch n := w.random.IntN(10); {
	case n < 4:
		c.do(reconfig([]byte(line(s)), nil, nil))
	case n < 7:
		c.do(reconfig(nil, fmt.Append(nil, w.victim().id), nil))
	default:
		lines := []string{serverLine(s.id, false)}
		for _, other := range w.servers {
			if other != s && w.chance(0.6) {
				lines = append(lines, line(other))
			}
		}
		c.do(reconfig(nil, nil, []byte(strings.Join(lines, ","))))
	}
	if w.chance(0.15) {
		w.after(w.upTo(6*w.maxDelay+6*w.maxDiskTime), func() {
			if !w.faultsStopped {
				w.loseDataIfSafe(s)
			}
		})
	}
	if w.chance(0.4) {
		w.crashAtPacket()
	} else if w.chance(0.5) {
		w.after(w.upTo(6*w.maxDelay+6*w.maxDiskTime), func() { w.crashUnlessFaultsStopped(w.victim()) })
	}
}
