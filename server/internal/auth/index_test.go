package auth

import (
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

func TestAnIndexGrantsWhatAScanFinds(t *testing.T) {
	identities := []proto.ID{
		ann, bob, local, id("ip", "10.1.2.3"), id("ip", "0:0:0:0:0:0:0:1"), id("ip", "fe80::1%eth0"), id("ip", "junk"),
		id("sasl", "super"), id("sasl", "carol"), id("sasl", "any"), id("sasl", ""), id("x509", "CN=carol"), id("x509", "carol"),
	}
	patterns := append([]proto.ID{
		anyone, id("world", "other"), id("ip", "010.1.9.9/16"), id("ip", "0.0.0.0/0"), id("ip", "::/0"), id("ip", "::1"), id("ip", "10.1.2.3/33"),
	}, identities...)
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		p := &Policy{SASL: random.IntN(4) > 0, AnySASLUser: []string{"", "any"}[random.IntN(2)]}
		var ids []proto.ID
		var acl []proto.ACL
		for range 1 + random.IntN(3) {
			ids = append(ids, identities[random.IntN(len(identities))])
			acl = append(acl, grant(proto.Perms(random.IntN(32)), patterns[random.IntN(len(patterns))])...)
		}
		perms := proto.Perms(1) << random.IntN(5)
		if got, want := newIndex(acl).grants(p, ids)&perms != 0, p.scan(ids, acl, perms); got != want {
			t.Fatalf("%v on %v for %d, with %+v: %v", ids, acl, perms, p, got)
		}
	}
}

func TestALongACLIsIndexedOnceAndForgottenWithIt(t *testing.T) {
	p, acl := newPolicy(), grant(proto.PermRead, append(digests("u", 1000), ann)...)
	key := listKey{weak.Make(&acl[0]), len(acl)}
	if ids := []proto.ID{ann}; !p.Allows(ids, acl, proto.PermRead) || p.Allows(ids, acl[:1000], proto.PermRead) {
		t.Error("the last entry must count for the whole list, and not for the list without it")
	}
	if x, _ := indexes.Load(key); x != indexOf(acl) {
		t.Error("the check has left no index")
	}
	for deadline := time.Now().Add(time.Minute); ; runtime.GC() {
		if _, kept := indexes.Load(key); !kept {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the index outlives its list")
		}
	}
}

func TestLongTextsMakeNoCheckCostly(t *testing.T) {
	if !isCostly([]proto.ID{id("digest", strings.Repeat("x", 60_000))}, grant(proto.PermRead, ann)) {
		t.Error("a long identity is compared with each entry")
	}
	if isValid(id("ip", strings.Repeat("0", 1000)+"1.2.3.4")) {
		t.Error("an address of any length is parsed")
	}
}
