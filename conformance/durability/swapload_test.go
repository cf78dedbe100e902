//go:build conformance

package durability

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	hour = int64(3_600_000)
	// reaped is the prefix of the names of containers and short-lived TTL znodes, which the server deletes once they
	// are empty.
	reaped = "reaped"
)

// initialTree returns the requests that create two quotas, and so many znodes that writes overlap with taking a
// snapshot.
func initialTree() []wire.Request {
	var reqs []wire.Request
	for _, p := range []string{"/ballast", "/free", "/soft", "/hard", "/zookeeper/quota/soft", "/zookeeper/quota/hard"} {
		reqs = append(reqs, wire.Create(p, nil, wire.Persistent))
	}
	for p, limits := range map[string]string{"soft": "count=3,bytes=-1", "hard": "count=-1,bytes=-1=;countHardLimit=12"} {
		reqs = append(reqs,
			wire.Create("/zookeeper/quota/"+p+"/zookeeper_limits", []byte(limits), wire.Persistent),
			wire.Create("/zookeeper/quota/"+p+"/zookeeper_stats", []byte("count=0,bytes=0"), wire.Persistent))
	}
	for range 20 {
		var ops []wire.Request
		for range 100 {
			ops = append(ops, wire.Create("/ballast/", []byte(strings.Repeat("ballast ", 16)), wire.Sequential))
		}
		reqs = append(reqs, wire.Multi(ops...))
	}
	return reqs
}

// handoverNodes returns the requests that create a znode of every kind, for the next server to find. Each container and
// short-lived TTL znode gets a child, which keeps the server from deleting it.
func handoverNodes(turn int) []wire.Request {
	root, all := fmt.Sprintf("/turn-%d", turn), wire.World(wire.PermAll)
	return []wire.Request{
		wire.Create(root, nil, wire.Persistent),
		wire.Create(root+"/größe", []byte{}, wire.Persistent),
		wire.Create(root+"/large", []byte(strings.Repeat("large", 20_000)), wire.Persistent),
		wire.Create(root+"/sequential-", nil, wire.Sequential),
		wire.Create(root+"/ephemeral", nil, wire.Ephemeral),
		wire.Create(root+"/ephemeral-", nil, wire.EphemeralSequential),
		wire.Req(wire.OpCreateTTL, root+"/ttl-", []byte{}, all, wire.TTLSequential, hour),
		wire.Multi(
			wire.Req(wire.OpCreateContainer, root+"/"+reaped+"-container", []byte{}, all, wire.Container),
			wire.Create(root+"/"+reaped+"-container/child", nil, wire.Persistent),
			wire.Req(wire.OpCreateTTL, root+"/"+reaped+"-ttl", []byte{}, all, wire.TTL, int64(1)),
			wire.Create(root+"/"+reaped+"-ttl/child", nil, wire.Persistent)),
	}
}

// releaseHandoverNodes returns the requests that delete those children. The server then deletes the parents, but only
// if it still knows their kind.
func releaseHandoverNodes(turn int) []wire.Request {
	prefix := fmt.Sprintf("/turn-%d/%s", turn, reaped)
	return []wire.Request{wire.Delete(prefix + "-container/child"), wire.Delete(prefix + "-ttl/child")}
}

// randomWrite picks among few paths, so that nodes come and go and many writes fail.
func randomWrite(r *rand.Rand) wire.Request {
	switch r.IntN(8) {
	case 0:
		return wire.Multi(randomOp(r), randomOp(r))
	case 1:
		return wire.Multi(wire.Req(wire.OpCheck, randomPath(r), -1), randomOp(r))
	case 2:
		return wire.Req(wire.OpSetACL, randomPath(r), randomACL(r), -1)
	case 3:
		// create2 is never put in a multi, because Apache 3.8.0 cannot replay it there.
		return wire.Req(wire.OpCreate2, randomPath(r), randomData(r), randomACL(r), r.IntN(2))
	}
	return randomOp(r)
}

func randomOp(r *rand.Rand) wire.Request {
	p := randomPath(r)
	switch r.IntN(12) {
	case 0, 1, 2:
		return wire.Req(wire.OpCreate, p, randomData(r), randomACL(r), wire.Persistent)
	case 3:
		return wire.Req(wire.OpCreate, "/free/numbered-", randomData(r), randomACL(r), wire.Sequential+r.IntN(2))
	case 4:
		return wire.Req(wire.OpCreateTTL, p, randomData(r), randomACL(r), wire.TTL, hour)
	case 5, 6, 7:
		return wire.Delete(p)
	case 8:
		return wire.Req(wire.OpSetData, p, randomData(r), r.IntN(3))
	}
	return wire.SetData(p, randomData(r))
}

func randomPath(r *rand.Rand) string {
	p := pick(r, "/free", "/soft", "/hard")
	for range 1 + r.IntN(3) {
		p += pick(r, "/a", "/b", "/c")
	}
	return p
}

func randomData(r *rand.Rand) []byte {
	return pick(r, nil, []byte{}, fmt.Append(nil, r.Uint64()), []byte(strings.Repeat("\x00\xff", r.IntN(200))))
}

// randomACL often returns an ACL that is new to the server, and that is therefore missing from a snapshot in progress.
func randomACL(r *rand.Rand) []wire.ACL {
	alice := wire.ACL{Perms: wire.PermAll, ID: wire.ID{Scheme: "auth"}}
	network := wire.ACL{Perms: wire.PermRead, ID: wire.ID{Scheme: "ip", Name: fmt.Sprintf("127.%d.0.0/16", r.IntN(256))}}
	return pick(r, wire.World(wire.PermAll), wire.World(wire.PermAll&^wire.PermWrite), []wire.ACL{alice}, []wire.ACL{alice, network})
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
