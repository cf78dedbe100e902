//go:build conformance

package differential

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A generator makes random requests. It remembers enough of the replies to aim at znodes, versions
// and watches that exist. It does no harm if what it remembers is out of date.
type generator struct {
	*rand.Rand
	config configuration

	round   int
	base    string
	guarded int      // The percentage of access lists that are not open.
	quotas  []string // The paths that may have a quota.
	live    []string
	recent  string
	stats   map[string]wire.Stat
	watches [sessions][]watch

	// tame, while set, leaves out the requests that Apache answers differently when other writes
	// are in flight.
	tame bool
	// forwarded says that the next request goes to a follower.
	forwarded bool
}

// watch is a path, and its type as removeWatches numbers them.
type watch struct {
	path string
	kind int
}

func (g *generator) beginRound(n int) {
	g.round, g.base = n, fmt.Sprintf("/r%d", n)
	g.live, g.recent, g.quotas, g.stats = nil, "", nil, map[string]wire.Stat{}
	g.guarded = pick(g, 3, 25, 60)
	if g.chance(g.config.quotaRounds) {
		g.quotas = []string{g.base, g.base + "/a", g.base + "/a/b"}
	}
}

// furnish returns the requests that create a round's first znodes and quotas.
func (g *generator) furnish() []wire.Request {
	reqs := []wire.Request{wire.Create(g.base, g.data(), wire.Persistent), wire.Create(g.base+"/a", g.data(), wire.Persistent)}
	for _, path := range g.quotas {
		dir := "/zookeeper/quota" + path
		reqs = append(reqs, wire.Create(dir, nil, wire.Persistent))
		if g.chance(60) {
			reqs = append(reqs,
				wire.Create(dir+"/zookeeper_limits", g.limits(), wire.Persistent),
				wire.Create(dir+"/zookeeper_stats", []byte("count=0,bytes=0"), wire.Persistent))
		}
	}
	return reqs
}

func (g *generator) quotaPaths() []string {
	var paths []string
	for _, path := range g.quotas {
		paths = append(paths, "/zookeeper/quota"+path+"/zookeeper_limits", "/zookeeper/quota"+path+"/zookeeper_stats")
	}
	return paths
}

// observe updates what the generator remembers from a reply.
func (g *generator) observe(req wire.Request, r wire.Reply) {
	if len(req.Fields) == 0 {
		return
	}
	if ops, ok := req.Fields[0].([]wire.Request); ok {
		for k, item := range r.Items {
			if item.Op != wire.OpError {
				g.observe(ops[k], item)
			}
		}
	}
	path, _ := req.Fields[0].(string)
	if r.Err != wire.OK {
		return
	}
	switch r.Op {
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		path = r.Path
		if !slices.Contains(g.quotaPaths(), path) && !slices.Contains(g.quotas, trimQuota(path)) {
			g.live = append(g.live, path)
		}
	case wire.OpDelete:
		g.forget(path)
	default:
	}
	if r.Stat != nil {
		g.stats[path] = *r.Stat
	}
}

// trimQuota returns the path that a node below /zookeeper/quota stands for.
func trimQuota(path string) string {
	if rest, ok := strings.CutPrefix(path, "/zookeeper/quota/"); ok {
		return "/" + rest
	}
	return ""
}

func (g *generator) forget(path string) {
	g.live = slices.DeleteFunc(g.live, func(p string) bool { return p == path })
	delete(g.stats, path)
}

func (g *generator) hello(lastZxid int64) wire.Hello {
	return wire.Hello{
		Protocol: pick[int32](g, 0, 0, 1, -1),
		LastZxid: pick(g, 0, lastZxid, -1),
		Timeout:  pick[int32](g, 0, -1, minTimeout, minTimeout+1234, maxTimeout+1, math.MaxInt32),
		ReadOnly: g.chance(20),
		Short:    g.chance(30),
	}
}

// role chooses the server for a connection.
func (g *generator) role() int {
	if !g.config.ensemble {
		return leader
	}
	return g.IntN(len(roleNames))
}

// login leaves session 0 anonymous, and gives the others their usual identities.
func (g *generator) login(i int) []wire.Request {
	var reqs []wire.Request
	for _, credential := range [sessions][]string{nil, {alice}, {bob}, {alice, pick(g, bob, super)}}[i] {
		if g.chance(90) {
			reqs = append(reqs, wire.Auth("digest", credential))
		}
	}
	return reqs
}

// auth returns an auth request that succeeds. Its reply may overtake other replies, so it is sent
// alone.
func (g *generator) auth() wire.Request {
	if g.chance(15) {
		return wire.Auth("ip", pick(g, "", "10.0.0.1", wire.Null))
	}
	return wire.Auth("digest", pick(g, alice, bob, super, "alice:wrong", "super:wrong", "nocolon", "", ":", "é:é"))
}

// fatal returns a request after whose reply the server closes the connection.
func (g *generator) fatal() wire.Request {
	return pick(g,
		wire.Auth(pick(g, "world", "auth", "super", "Digest", "sasl", ""), alice),
		wire.Auth("digest", wire.Null),
		wire.Req(wire.OpCheck, g.base, -1),
		wire.Req(pick[wire.Op](g, 0, 10, 23, 108, -2, math.MaxInt32)),
	)
}

// burst returns requests to pipeline. Apache checks quotas, the eager ACL check
// (ZooKeeperServer.authWriteRequest) and the permissions after a setACL against what it has
// applied, and not against the writes in flight. In those cases the answer to a second write would
// depend on timing, so only reads follow the first write.
func (g *generator) burst(i int) []wire.Request {
	g.tame = true
	defer func() { g.tame = false }()
	reqs := []wire.Request{g.write()}
	writing := !g.config.eager && (!g.config.enforceQuota || g.quotas == nil)
	for range 1 + g.IntN(12) {
		writing = writing && reqs[len(reqs)-1].Op != wire.OpSetACL
		if writing && g.chance(50) {
			reqs = append(reqs, g.write())
		} else {
			reqs = append(reqs, g.read(i))
		}
	}
	return reqs
}

func (g *generator) request(i int) wire.Request {
	switch roll := g.IntN(100); {
	case roll < 2:
		return g.truncated(i)
	case roll < 3:
		req := pick(g, g.write(), g.read(i))
		return wire.Req(req.Op, append(req.Fields, wire.Raw("trailing bytes"))...)
	case roll < 8 && g.quotas != nil:
		return g.quotaChange()
	case roll < 52:
		return g.write()
	}
	return g.read(i)
}

// truncated cuts a read or a multi short. Other writes are left whole, because Apache mishandles
// them when they are cut short.
func (g *generator) truncated(i int) wire.Request {
	req := g.multi()
	if g.chance(80) || g.mustDecode() {
		req = g.read(i)
	}
	body := req.Body()
	return wire.Req(req.Op, wire.Raw(body[:g.IntN(max(1, len(body)))]))
}

func (g *generator) quotaChange() wire.Request {
	dir := "/zookeeper/quota" + pick(g, g.quotas...)
	limits, stats := dir+"/zookeeper_limits", dir+"/zookeeper_stats"
	return pick(g,
		wire.Create(limits, g.limits(), wire.Persistent), wire.SetData(limits, g.limits()), wire.Delete(limits),
		wire.Create(stats, []byte("count=0,bytes=0"), wire.Persistent), wire.SetData(stats, []byte("count=2,bytes=9")), wire.Delete(stats),
	)
}
