package sim

import (
	"fmt"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file has the requests that the clients of a random run send.

var paths = []string{"/a", "/b", "/a/c", "/a/d"}

// work keeps a client connected and sending requests for as long as *busy is true. It stays with a
// server through elections, unless that closes the connection or falls silent. Now and then the client
// moves to another server, only pings for a while, or is away until its session has expired.
func (c *client) work(busy *bool) {
	w := c.world
	pause := tick / 2
	switch {
	case !*busy:
		c.disconnect()
		return
	case c.conn == nil || c.joined && w.chance(0.02):
		c.connectAnywhere()
		pause = tick / 8
	case !c.joined:
		pause = tick / 8
	case w.chance(0.01):
		c.leaveSilently()
		pause = 3 * c.timeout
	case w.chance(0.02):
		pause = 2 * c.timeout
	case len(c.sent) < 8:
		if !c.conn.hasLastingWatch && w.chance(0.5) {
			c.conn.hasLastingWatch = true
			c.do(addWatch(pick(w, []string{"/", "/a"}), w.chance(0.6)))
		}
		for range 1 + w.random.IntN(4) {
			c.do(c.randomCall())
		}
	}
	w.after(w.upTo(pause), func() { c.work(busy) })
}

// connectAnywhere prefers the observers if they have masters, since their sessions take the longest way.
func (c *client) connectAnywhere() {
	w, servers := c.world, c.world.servers
	if w.observerMasters && w.chance(0.4) {
		servers = servers[w.voters:]
	}
	c.connect(pick(w, servers))
}

// sendWrites has some clients send requests, and runs only briefly, so that the writes among them are
// still in flight when the next fault comes. A fault in an idle ensemble would find few bugs.
func (w *world) sendWrites() {
	for _, c := range w.clients {
		if c.joined && w.chance(0.6) {
			for range 1 + w.random.IntN(3) {
				c.do(c.randomCall())
			}
		}
	}
	w.run(w.upTo(2 * (w.maxDelay + w.maxDiskTime)))
}

func (c *client) randomCall() *call {
	w := c.world
	switch n := w.random.IntN(200); {
	case c.onlyReads:
		return getData(pick(w, paths), false)
	case n < 128:
		return c.randomWrite()
	case n < 140 && c.conn.keeperWrites:
		return w.randomMultiRead()
	case n < 174:
		return getData(pick(w, paths), w.chance(0.5))
	case n < 192:
		return syncCall()
	case n < 193:
		return closeSession()
	}
	return ping()
}

// randomWrite returns a write whose data no other has. With so few paths, many are refused.
func (c *client) randomWrite() *call {
	w := c.world
	path, data := pick(w, paths), fmt.Sprint(c.name, "-", c.conn.number, "-", c.xid)
	switch n := w.random.IntN(100); {
	case c.conn.keeperWrites && w.chance(0.5):
		return w.randomKeeperWrite(data)
	case n < 45:
		return setData(path, data)
	case n < 75:
		return create(path, data, pick(w, []proto.CreateMode{proto.Persistent, proto.Ephemeral, proto.Container}))
	case n < 83:
		return create("/s", data, pick(w, []proto.CreateMode{proto.PersistentSequential, proto.EphemeralSequential}))
	case n < 92:
		return remove(path)
	}
	return multi(setData(path, data), setData(pick(w, paths), data))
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
