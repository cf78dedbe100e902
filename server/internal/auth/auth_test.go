package auth

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const annDigest = "ann:7RJfAeIvrl4zdj6sS2fXrQHDvHM=" // of ann:secret

var (
	ann, bob = id("digest", annDigest), id("digest", "bob:hash")
	local    = id("ip", "127.0.0.1")
	super    = id("super", "")
)

func id(scheme, text string) proto.ID { return proto.ID{Scheme: scheme, ID: text} }

func grant(perms proto.Perms, ids ...proto.ID) (acl []proto.ACL) {
	for _, id := range ids {
		acl = append(acl, proto.ACL{Perms: perms, ID: id})
	}
	return acl
}

func digests(prefix string, n int) (ids []proto.ID) {
	for i := range n {
		ids = append(ids, id("digest", fmt.Sprintf("%s%d:hash", prefix, i)))
	}
	return ids
}

func newPolicy() *Policy { return &Policy{DigestHash: sha1.New, MaxACLBytes: 1000} }

func TestDigestsMatchApaches(t *testing.T) {
	for credential, want := range map[string]string{
		"ann:secret":      annDigest,
		"ann":             "ann:dEy5qfs9VYN0TqPs6bTYGdkL3uI=",
		"ann:a:b":         "ann:EYXFEV9aApPD3KKCbSfRkMYZNy4=",
		"ann:größe":       "ann:3fFoNVd12ZjbSlESCunuvKPycEs=",
		"ann:gr\xf6\xdfe": "ann:DdSUOL84n/58s7NnzQ9NDBD6wqM=", // in Latin-1
	} {
		got, ok := newPolicy().Authenticate([]proto.ID{local}, "digest", []byte(credential))
		if !ok || !slices.Equal(got, []proto.ID{local, id("digest", want)}) {
			t.Errorf("%q gave %v, want %s", credential, got, want)
		}
	}
}

func TestAuthenticate(t *testing.T) {
	secret, plain := []byte("ann:secret"), newPolicy()
	withSuper := &Policy{DigestHash: sha1.New, SuperDigest: annDigest}
	for _, c := range []struct {
		policy     *Policy
		scheme     string
		credential []byte
		want       []proto.ID // nil: turned away
	}{
		{plain, "ip", []byte("10.0.0.1"), []proto.ID{local}},
		{plain, "digest", nil, nil},
		{plain, "world", []byte("anyone"), nil},
		{plain, "super", secret, nil},
		{plain, "sasl", secret, nil},
		{plain, proto.Null, secret, nil},
		{&Policy{}, "digest", secret, nil},
		{withSuper, "digest", secret, []proto.ID{local, super, ann}},
		{withSuper, "digest", []byte("ann"), []proto.ID{local, id("digest", "ann:dEy5qfs9VYN0TqPs6bTYGdkL3uI=")}},
		{&Policy{DigestHash: sha256.New}, "digest", secret, []proto.ID{local, id("digest", "ann:gW+b8HZum3TwTstGfpl32bPArFr4tjcyRtV13gDSyK0=")}},
	} {
		shared := []proto.ID{local, bob}
		got, ok := c.policy.Authenticate(shared[:1], c.scheme, c.credential)
		if ok != (c.want != nil) || !slices.Equal(got, c.want) || shared[1] != bob {
			t.Errorf("%q %q gave %v, %v and left %v; want %v", c.scheme, c.credential, got, ok, shared, c.want)
		}
		if again, _ := c.policy.Authenticate(got, c.scheme, c.credential); !slices.Equal(again, got) {
			t.Errorf("%q %q a second time gave %v", c.scheme, c.credential, again)
		}
	}
}

func TestIdentitiesAreLimited(t *testing.T) {
	var ids []proto.ID
	p := &Policy{DigestHash: sha1.New, MaxIdentities: 10}
	for i := 1; i <= 11; i++ {
		ids, _ = p.Authenticate(ids, "digest", fmt.Append(nil, i))
		if p.Fits(ids) != (i <= 10) {
			t.Fatalf("identity %d: %v", i, p.Fits(ids))
		}
	}
	longest := strings.Repeat("u", 64<<10-len(annDigest)+len("ann"))
	for user, want := range map[string]bool{longest: true, longest + "u": false} {
		if ids, _ := p.Authenticate(nil, "digest", []byte(user)); p.Fits(ids) != want {
			t.Errorf("a name of %d bytes: %v", len(user), !want)
		}
	}
}

func TestWhomASASLEntryAllows(t *testing.T) {
	p := &Policy{SASL: true, AnySASLUser: "all", SASLSuperUsers: []string{"root"}}
	for _, c := range []struct {
		user  string
		entry proto.ID
		want  bool
	}{
		{"ann", id("sasl", "ann"), true}, {"ann", id("sasl", "bob"), false}, {"ann", id("sasl", "all"), true}, {"all", id("sasl", "ann"), false},
		{"super", id("sasl", "bob"), true}, {"super", bob, false}, {"root", bob, true}, {"ann", id("x509", "ann"), false},
	} {
		if got := p.Allows(p.WithSASLUser(nil, c.user), grant(proto.PermRead, c.entry), proto.PermRead); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if off := (&Policy{}); off.Allows(off.WithSASLUser(nil, "ann"), grant(proto.PermRead, id("sasl", "ann")), proto.PermRead) {
		t.Error("the scheme works without its provider")
	}
}

func TestServesRefusesWhomTheClientPortWouldRefuse(t *testing.T) {
	sasl, tls := &Policy{Required: []string{"sasl"}, SkipACL: true}, &Policy{NeedsCertificate: true}
	got := []bool{
		sasl.Serves([]proto.ID{ann}), tls.Serves([]proto.ID{ann}),
		sasl.Serves([]proto.ID{super}), tls.Serves([]proto.ID{id("x509", "CN=ann")}), newPolicy().Serves(nil),
	}
	if !slices.Equal(got, []bool{false, false, true, true, true}) {
		t.Errorf("got %v", got)
	}
}

func TestValidIDs(t *testing.T) {
	for _, c := range []struct {
		scheme string
		want   proto.Code
		ids    []string
	}{
		{"world", proto.OK, []string{"anyone"}},
		{"world", proto.InvalidACL, []string{"", "Anyone"}},
		{"world", proto.MarshallingError, []string{proto.Null}},
		{"digest", proto.OK, []string{"a:b", ":b", "a:b:", "a:b::"}},
		{"digest", proto.InvalidACL, []string{"", ":", "a", "a:", "a:b:c", "a::b"}},
		{"digest", proto.MarshallingError, []string{proto.Null}},
		{"ip", proto.OK, []string{"10.0.0.1", "10.0.0.1/0", "10.0.0.1/32", "010.0.0.01", "::1", "0:0:0:0:0:0:0:1/128", "FE80::/10"}},
		{"ip", proto.InvalidACL, []string{
			"", "localhost", "10.0.0", "10.0.0.", "10.0.0.1.1", "10.0.0.256", "10.0.0.-1", " 10.0.0.1", "10.0.0.1/", "10.0.0.1/33",
			"10.0.0.1/-1", "10.0.0.1/264", "10.0.0.1/8/8", "::1/129", "1::2::3", "fe80::1%eth0", "::ffff:10.0.0.1", "[::1]",
		}},
		{"super", proto.InvalidACL, []string{"", "ann"}},
		{"sasl", proto.InvalidACL, []string{"ann", proto.Null}},
		{"auth", proto.InvalidACL, []string{"", "ann"}},
		{proto.Null, proto.InvalidACL, []string{"anyone"}},
	} {
		for _, text := range c.ids {
			if _, code := newPolicy().FixUp([]proto.ID{local, super}, grant(proto.PermAll, id(c.scheme, text))); code != c.want {
				t.Errorf("%q %q gave %d, want %d", c.scheme, text, code, c.want)
			}
		}
	}
	if _, code := (&Policy{MaxACLBytes: 1000}).FixUp(nil, grant(proto.PermAll, ann)); code != proto.InvalidACL {
		t.Errorf("with the digest scheme off: %d", code)
	}
}

func TestFixUp(t *testing.T) {
	me := id("auth", proto.Null)
	p := newPolicy()
	p.SkipACL = true // It makes no difference here.
	p.MaxACLBytes = len(proto.AppendACLs(nil, grant(1, ann, ann, bob))) - 4
	for _, c := range []struct{ asked, want []proto.ACL }{
		{nil, nil},
		{[]proto.ACL{}, nil},
		{grant(0, anyone), grant(0, anyone)},
		{grant(255, bob, anyone, bob, anyone), grant(255, bob, anyone)},
		{append(grant(1, anyone), grant(2, anyone)...), append(grant(1, anyone), grant(2, anyone)...)},
		{grant(3, me, me), grant(3, ann, bob)},
		{grant(3, ann, me), grant(3, ann, ann, bob)},
		{grant(3, ann, me, anyone), nil}, // too long
		{grant(3, anyone, id("world", "nobody")), nil},
	} {
		got, code := p.FixUp([]proto.ID{local, ann, super, bob}, c.asked)
		if !slices.Equal(got, c.want) || c.want == nil && code != proto.InvalidACL || c.want != nil && code != proto.OK {
			t.Errorf("%v gave %v and %d, want %v", c.asked, got, code, c.want)
		}
	}
}

func TestAllows(t *testing.T) {
	for _, c := range []struct {
		has  proto.ID
		acl  []proto.ACL
		want bool
	}{
		{local, grant(proto.PermRead, anyone), true},
		{local, grant(proto.PermAdmin, anyone), true},
		{local, grant(proto.PermWrite|proto.PermCreate|proto.PermDelete, anyone, local), false},
		{local, nil, false},
		{local, grant(proto.PermRead, id("ip", "127.0.0.0/8")), true},
		{ann, grant(proto.PermRead, bob, ann), true},
		{ann, grant(proto.PermRead, bob, id("digest", "ann:x"), id("sasl", annDigest)), false},
		{ann, append(grant(proto.PermWrite, ann), grant(proto.PermRead, bob)...), false},
		{super, grant(0, bob), true},
	} {
		if got := newPolicy().Allows([]proto.ID{c.has}, c.acl, proto.PermRead|proto.PermAdmin); got != c.want {
			t.Errorf("%v on %v: %v", c.has, c.acl, got)
		}
		ids, acl := append(digests("has", 20), c.has), append(grant(proto.PermRead, digests("wants", 20)...), c.acl...)
		if got := newPolicy().Allows(ids, acl, proto.PermRead|proto.PermAdmin); got != c.want {
			t.Errorf("%v on %v, each among many: %v", c.has, c.acl, got)
		}
		if !(&Policy{SkipACL: true}).Allows([]proto.ID{c.has}, c.acl, proto.PermRead) {
			t.Errorf("%v on %v: refused in spite of SkipACL", c.has, c.acl)
		}
	}
}

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ address, spelled, allowed, refused string }{
		{"10.1.2.3", "10.1.2.3", "10.1.2.3 010.1.2.03 10.1.2.2/31 10.9.9.9/8 9.9.9.9/0", "10.1.2.2 10.1.2.4/30 ::/0 junk"},
		{"::ffff:10.1.2.3", "10.1.2.3", "10.1.2.3", "::ffff:a01:203"},
		{"::1", "0:0:0:0:0:0:0:1", "::1 ::/127 ::/0", "::2 0.0.0.0/0 127.0.0.1"},
		{"fe80::a:0b%eth0", "fe80:0:0:0:0:0:a:b", "FE80::A:B febf::/10", "fec0::/10"},
	} {
		ids := Initial(netip.MustParseAddr(c.address))
		if !slices.Equal(ids, []proto.ID{id("ip", c.spelled)}) {
			t.Errorf("%s begins as %v", c.address, ids)
		}
		for patterns, want := range map[string]bool{c.allowed: true, c.refused: false} {
			for pattern := range strings.FieldsSeq(patterns) {
				if got := newPolicy().Allows(ids, grant(proto.PermRead, id("ip", pattern)), proto.PermRead); got != want {
					t.Errorf("%s against %s: %v", c.address, pattern, got)
				}
			}
		}
	}
}

func TestAdmits(t *testing.T) {
	strict := &Policy{Required: []string{"sasl", "digest"}}
	got := []bool{newPolicy().Admits(nil), strict.Admits([]proto.ID{local}), strict.Admits([]proto.ID{local, ann})}
	if !slices.Equal(got, []bool{true, false, true}) {
		t.Errorf("got %v", got)
	}
}

func TestHashesAreHidden(t *testing.T) {
	v6 := id("ip", "::1")
	ids := []proto.ID{ann, id("digest", ":b:"), v6, super}
	acl := grant(1, ids...)
	if got := Masked(acl); !slices.Equal(got, grant(1, id("digest", "ann:x"), id("digest", ":x"), v6, super)) {
		t.Errorf("Masked gave %v", got)
	}
	if got := newPolicy().Users(ids); !slices.Equal(got, []proto.ID{super, id("digest", "ann"), id("digest", ""), v6}) {
		t.Errorf("Users gave %v", got)
	}
	if acl[0].ID != ann || ids[0] != ann {
		t.Error("the originals changed")
	}
}

func TestClaimedNamesNeitherSwellTheAuditLogNorHideProvedOnes(t *testing.T) {
	p, long := &Policy{DigestHash: sha1.New, SASL: true}, id("digest", strings.Repeat("x", 60_000)+":hash")
	for _, claims := range [][]proto.ID{{long, ann}, digests("u", 1000)} {
		got := p.Names(append(claims, local, id("sasl", "carol")))
		if len(got) > 300 || !strings.Contains(got, "127.0.0.1,") || !strings.Contains(got, "carol,") || !strings.HasSuffix(got, ",...") {
			t.Errorf("got %d bytes: %.400s", len(got), got)
		}
	}
	if got := p.Names([]proto.ID{long, ann}); got != "ann,..." {
		t.Errorf("got %.400s", got)
	}
}

func BenchmarkManyIdentitiesOnALongACL(b *testing.B) {
	p, ids, acl := newPolicy(), digests("a", 1024), grant(proto.PermRead, digests("b", 30_000)...)
	for b.Loop() {
		p.Allows(ids, acl, proto.PermRead)
	}
}
