//go:build conformance

package differential

import (
	"math"
	"slices"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const maxTTL = 1<<40 - 1

// mustDecode reports whether writes that do not decode have to be left out, which is so in two cases. A ZabKeeper
// follower answers such a write itself, while an Apache follower forwards it and so uses a zxid. And for a local
// session, Apache runs as much of a multi as it could read.
func (g *generator) mustDecode() bool { return g.forwarded || g.config.local }

func (g *generator) write() wire.Request {
	for {
		if req := g.anyWrite(); !g.mustDecode() || decodes(req) {
			return req
		}
	}
}

func decodes(req wire.Request) bool {
	ops, _ := req.Fields[0].([]wire.Request)
	return !slices.ContainsFunc(ops, func(op wire.Request) bool {
		switch op.Op {
		case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
			flags := op.Fields[3].(int)
			if flags < 0 || flags > wire.TTLSequential || flags >= wire.TTL && op.Op != wire.OpCreateTTL {
				return true
			}
		case wire.OpDelete, wire.OpSetData, wire.OpCheck:
		default:
			return true
		}
		return op.Fields[0] == wire.Null
	})
}

func (g *generator) anyWrite() wire.Request {
	switch roll := g.IntN(100); {
	case roll < 36:
		return g.create(false)
	case roll < 52:
		return g.delete()
	case roll < 69:
		return g.setData()
	case roll < 78:
		return g.setACL()
	case roll < 79:
		return wire.Req(wire.OpReconfig, pick(g, wire.Null, ""), pick(g, wire.Null, "2"), wire.Null, int64(-1))
	}
	return g.multi()
}

func (g *generator) create(inMulti bool) wire.Request {
	flags := g.flags()
	op := pick(g, wire.OpCreate, wire.OpCreate2)
	switch {
	case g.chance(10):
		op = pick(g, wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL)
	case flags == wire.Container:
		op = wire.OpCreateContainer
	case flags == wire.TTL || flags == wire.TTLSequential:
		op = wire.OpCreateTTL
	}
	// Until Apache has applied such a container, it treats it as an ephemeral (PrepRequestProcessor goes by the flags
	// and not by the opcode).
	if g.tame && op == wire.OpCreateContainer && (flags == wire.Ephemeral || flags == wire.EphemeralSequential) {
		flags = wire.Container
	}
	// With these opcodes Apache does not upgrade a local session that creates an ephemeral
	// (QuorumZooKeeperServer.checkUpgradeSession), and answers that the session has expired.
	if g.config.local && op != wire.OpCreate && op != wire.OpCreate2 && (flags == wire.Ephemeral || flags == wire.EphemeralSequential) {
		flags = wire.Persistent
	}
	path := g.path(g.fresh)
	acl := g.aclFor(path)
	// Apache refuses this multi under the zxid of the write before it.
	if acl == nil && inMulti && op != wire.OpCreateTTL {
		acl = []wire.ACL{}
	}
	req := wire.Req(op, path, g.data(), acl, flags)
	if op == wire.OpCreateTTL {
		ttl := pick[int64](g, 1, 60_000, 60_000, 60_000, 60_000, maxTTL, pick[int64](g, 0, -1, maxTTL+1, math.MaxInt64, math.MinInt64))
		// Apache logs a transaction for this that it cannot apply.
		if ttl < 0 && flags < wire.TTL && !inMulti {
			ttl = 0
		}
		req.Fields = append(req.Fields, ttl)
	}
	return req
}

// aclFor returns a random ACL, but never one that locks a znode on which the rest of the run depends.
func (g *generator) aclFor(path string) []wire.ACL {
	acl := g.acl()
	if len(acl) > 0 && (slices.Contains(systemPaths, path) || path == g.base && g.chance(80)) {
		return append(acl, wire.World(wire.PermAll)...)
	}
	return acl
}

func (g *generator) delete() wire.Request {
	path := g.path(g.existing)
	return wire.Req(wire.OpDelete, path, g.version(g.stats[path].Version))
}

func (g *generator) setData() wire.Request {
	path := g.path(g.existing)
	return wire.Req(wire.OpSetData, path, g.data(), g.version(g.stats[path].Version))
}

func (g *generator) setACL() wire.Request {
	path := g.path(g.existing)
	return wire.Req(wire.OpSetACL, path, g.aclFor(path), g.version(g.stats[path].Aversion))
}

func (g *generator) check() wire.Request {
	path := g.path(g.existing)
	return wire.Req(wire.OpCheck, path, g.version(g.stats[path].Version))
}

func (g *generator) multi() wire.Request {
	if g.chance(35) {
		return g.chain()
	}
	ops := []wire.Request{}
	for range pick(g, 0, 1, 1, 2, 2, 2, 3, 3, 5) {
		op := pick(g, g.create(true), g.create(true), g.delete(), g.setData(), g.setData(), g.check())
		if g.null(2) {
			op = pick(g, g.setACL(), wire.GetData(g.base, false), wire.Exists(g.base, false), wire.Multi())
		}
		ops = append(ops, op)
	}
	return wire.Multi(ops...)
}

// chain returns a long multi whose steps depend on each other, and which sometimes fails at its end. A multi of steps
// chosen at random would seldom get that far.
func (g *generator) chain() wire.Request {
	path := g.fresh()
	create := func(path string, flags int) wire.Request {
		return wire.Req(pick(g, wire.OpCreate, wire.OpCreate2), path, g.data(), wire.World(wire.PermAll), flags)
	}
	var ops []wire.Request
	present, children, version := slices.Contains(g.live, path), false, int32(-1)
	for range 2 + g.IntN(6) {
		switch roll := g.IntN(5); {
		case !present:
			ops = append(ops, create(path, pick(g, wire.Persistent, wire.Persistent, wire.Container)))
			present, version = true, 0
		case roll == 0 && !children:
			ops = append(ops, wire.Req(wire.OpDelete, path, version))
			present = false
		case roll == 1:
			ops = append(ops, create(path+"/", pick(g, wire.Sequential, wire.EphemeralSequential)))
			children = true
		case roll == 2:
			ops = append(ops, create(path+"/c", wire.Ephemeral), wire.Req(wire.OpCheck, path, version), wire.Delete(path+"/c"))
		default:
			ops = append(ops, wire.Req(wire.OpSetData, path, g.data(), version))
			if version >= 0 {
				version++
			}
		}
	}
	if g.chance(25) {
		ops = append(ops, wire.Delete(path), wire.Req(wire.OpCheck, path, 0), create(path, wire.Persistent))
	}
	return wire.Multi(ops...)
}

func (g *generator) read(i int) wire.Request {
	switch roll := g.IntN(100); {
	case roll < 14:
		return g.watching(i, wire.OpExists, g.path(pick(g, g.fresh, g.existing)), wire.WatchData)
	case roll < 30:
		return g.watching(i, wire.OpGetData, g.readPath(), wire.WatchData)
	case roll < 46:
		return g.watching(i, pick(g, wire.OpGetChildren, wire.OpGetChildren2), g.readPath(), wire.WatchChild)
	case roll < 54:
		return wire.Req(wire.OpGetACL, g.readPath())
	case roll < 58:
		return wire.Req(wire.OpGetAllChildrenNumber, g.readPath())
	case roll < 62:
		path := g.existing()
		return wire.Req(wire.OpGetEphemerals, pick(g, g.readPath(), g.base, path[:len(path)-1], path+"/", " "+g.base+" ", " / ", "\t", wire.Null))
	case roll < 65:
		return wire.Req(wire.OpSync, pick(g, g.readPath(), "/"+pick(g, oddNames...)))
	case roll < 68:
		return wire.Req(pick(g, wire.OpWhoAmI, wire.OpWhoAmI, wire.OpPing))
	case roll < 73:
		return g.multiRead()
	case roll < 84:
		return g.addWatch(i)
	case roll < 98:
		return g.findWatch(i)
	}
	return g.setWatches(g.IntN(sessions), g.stats[g.existing()].Pzxid-g.Int64N(2))
}

func (g *generator) watching(i int, op wire.Op, path string, kind int) wire.Request {
	set := g.chance(70)
	if set {
		g.watches[i] = append(g.watches[i], watch{path, kind})
	}
	return wire.Req(op, path, set)
}

// multiRead returns a multiRead that holds no write and no null path. Apache refuses those, but sends stray bytes after
// the refusal.
func (g *generator) multiRead() wire.Request {
	ops := []wire.Request{}
	for range g.IntN(5) {
		if path := g.readPath(); path != wire.Null {
			ops = append(ops, wire.Req(pick(g, wire.OpGetData, wire.OpGetChildren), path, g.chance(50)))
		}
	}
	return wire.Req(wire.OpMultiRead, ops)
}

func (g *generator) addWatch(i int) wire.Request {
	path, mode := g.path(pick(g, g.fresh, g.existing, g.existing)), g.IntN(2)
	g.watches[i] = append(g.watches[i], watch{path, wire.WatchPersistent + mode})
	if g.chance(4) {
		mode = pick(g, -1, 2)
	}
	return wire.Req(wire.OpAddWatch, path, mode)
}

func (g *generator) findWatch(i int) wire.Request {
	w := watch{g.readPath(), wire.WatchAny}
	if len(g.watches[i]) > 0 && g.chance(85) {
		w = pick(g, g.watches[i]...)
	}
	if g.chance(45) {
		w.kind = pick(g, 1, 2, 3, 3, 4, 5, pick(g, 0, 6, -1))
	}
	return wire.Req(pick(g, wire.OpCheckWatches, wire.OpCheckWatches, wire.OpRemoveWatches), w.path, w.kind)
}

// setWatches returns a request that sets all the watches that session i has asked for, whether they have fired or not.
func (g *generator) setWatches(i int, zxid int64) wire.Request {
	const data, exist, child, persistent, recursive = 0, 1, 2, 3, 4
	lists := [][]string{{}, {}, {}, {}, {}}
	for _, w := range g.watches[i] {
		k := map[int]int{
			wire.WatchData: pick(g, data, data, exist), wire.WatchChild: child,
			wire.WatchPersistent: persistent, wire.WatchRecursive: recursive,
		}[w.kind]
		if w.path != wire.Null || g.chance(20) {
			lists[k] = append(lists[k], w.path)
		}
	}
	if g.chance(6) {
		lists[g.IntN(len(lists))] = nil
	}
	zxid = pick(g, zxid, zxid, zxid, zxid, 0, math.MaxInt64)
	if g.chance(35) {
		return wire.Req(wire.OpSetWatches, zxid, lists[data], lists[exist], lists[child])
	}
	return wire.Req(wire.OpSetWatches2, zxid, lists[data], lists[exist], lists[child], lists[persistent], lists[recursive])
}
