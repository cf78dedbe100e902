//go:build conformance

package differential

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	alice = "alice:secret"
	bob   = "bob:a:b"
	super = "super:key"
)

var (
	credentials = []string{alice, bob, super}
	systemPaths = []string{"/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config"}

	// Each group has the characters on both sides of a boundary between what a path may and may not hold.
	oddNames = []string{
		"", ".", "..", "...", ".a", "a.", " ", "a b", "/", "a/", "/a", "./a", "../a", "a/.", "a/..", "a//b",
		"\x00", "a\x00b", "\x01", "\x1f", "~", "\x7f", "\u009f", "\u00a0", "é", "\ud7ff", "\ue000", "\uf8ff", "\uf900",
		"\uffef", "\ufff0", "\ufffd", "\U0001f600", "\xff", "\xc3", "x\xc0\xaf", "y\xed\xa0\x80", "z\xe2\x82",
		"zookeeper", "0000000001", strings.Repeat("n", 300),
	}
	oddPaths = []string{"", "a", "a/b", " ", "//", "/.", "/..", "/zookeeper/", "//zookeeper", "/zookeeper/config/", "/no/.", "/no/no"}

	// No id has a character above U+FFFF, because Apache garbles such a character in a multi.
	oddIDs = map[string][]string{
		"world":  {"", "someone", "Anyone"},
		"digest": {"", ":", "a", "a:", ":b", "a:b", "a:b:", "a:b::", "a::b", "a:b:c", "::c", "é:€", "a:\xff"},
		"ip": {
			"", "localhost", "127.0.0.2", "127.0.0.2/31", "127.0.0.0/31", "127.0.0.1/32", "127.0.0.1/33", "127.0.0.1/-1",
			"127.0.0.1/", "127.0.0.1/x", "127.0.0.1/8/8", "127.0.0.1/+8", "10.0.0.0/0", "127.0.0", "127.0.0.256", "127.0.0.1.",
			"127.0.0.01", "127.0.0.+1", "127.0.0.1.1", " 127.0.0.1", "/8", "::1", "::", "::/0", "::1/128", "::1/129", "1::2::3",
			"0:0:0:0:0:0:0:1", "1:2:3:4:5:6:7", "1:2:3:4:5:6:7::", "12345::", "::ffff:127.0.0.1", "[::1]", "fe80::1%lo",
		},
		"auth": {"", "anything"}, "super": {"", "super"}, "sasl": {"alice"}, "x509": {"CN=a"}, "World": {"anyone"}, "": {""},
	}
	oddSchemes = []string{"world", "digest", "digest", "digest", "ip", "ip", "ip", "ip", "ip", "auth", "super", "sasl", "x509", "World", ""}
)

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

// null reports whether to send a null where Apache does not expect it. With the eager ACL check on, such a null can
// stop an Apache server.
func (g *generator) null(percent int) bool {
	return !g.tame && (!g.config.eager || !g.config.ensemble) && g.chance(percent)
}

// existing returns the path of a znode that existed when it was last seen.
func (g *generator) existing() string {
	if len(g.live) == 0 {
		return g.base
	}
	if g.recent != "" && g.chance(25) {
		return g.recent
	}
	g.recent = pick(g, g.live...)
	return g.recent
}

// fresh returns a path to create. There are only a few names, so that the same paths are used again and again.
func (g *generator) fresh() string {
	parent := g.existing()
	if g.chance(30) || strings.Count(parent, "/") > 3 {
		parent = g.base
	}
	if !slices.Contains(g.live, g.base) {
		return g.base
	}
	g.recent = parent + "/" + pick(g, "a", "ab", "b", "c")
	return g.recent
}

// path usually returns the result of likely, and otherwise some other path.
func (g *generator) path(likely func() string) string {
	switch roll := g.IntN(100); {
	case roll < 72:
		return likely()
	case roll < 78:
		return g.existing()
	case roll < 85:
		return g.fresh()
	case roll < 92:
		return g.existing() + "/" + pick(g, oddNames...)
	case roll < 95:
		return pick(g, systemPaths...)
	case roll < 96:
		return pick(g, "", "/zookeeper") + g.base + "x"
	case g.null(25):
		return wire.Null
	}
	return pick(g, oddPaths...)
}

// readPath returns a path to read, which may also be a quota znode. Random writes must keep off the quota znodes,
// because Apache cannot apply a write below a quota whose statistics it cannot parse.
func (g *generator) readPath() string {
	if len(g.quotas) > 0 && g.chance(20) {
		return pick(g, g.quotaPaths()...)
	}
	return g.path(g.existing)
}

func (g *generator) data() []byte {
	switch roll := g.IntN(100); {
	case roll < 12:
		return nil
	case roll < 24:
		return []byte{}
	case roll < 25:
		return bytes.Repeat([]byte{byte(g.IntN(256))}, g.IntN(100_000))
	}
	return fmt.Appendf(nil, "%.*s%c", g.IntN(8), "\x00\xffvalue", 'a'+g.IntN(26))
}

// version returns the version for a conditional write to a znode that was last seen with the version known. The znode
// usually accepts it.
func (g *generator) version(known int32) int32 {
	return pick(g, -1, -1, -1, -1, -1, known, known, known, known, known+1, pick(g, 0, known-1, -2, math.MaxInt32, math.MinInt32))
}

func (g *generator) flags() int {
	if g.chance(3) {
		return pick(g, -1, 7, 8, 256, math.MaxInt32)
	}
	return pick(g, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6)
}

func (g *generator) acl() []wire.ACL {
	if !g.chance(g.guarded) {
		return wire.World(wire.PermAll)
	}
	if g.chance(4) {
		return pick(g, nil, []wire.ACL{})
	}
	var acl []wire.ACL
	for range 1 + g.IntN(3) {
		acl = append(acl, wire.ACL{Perms: g.perms(), ID: g.id()})
	}
	if g.chance(15) {
		acl = append(acl, acl[0])
	}
	// Apache throws an exception when it compares a null with an earlier entry (PrepRequestProcessor.removeDuplicates).
	for i, a := range acl {
		if slices.ContainsFunc(acl[:i], func(b wire.ACL) bool {
			return a.Perms == b.Perms && (a.Scheme == wire.Null || a.Scheme == b.Scheme && a.Name == wire.Null)
		}) {
			return acl[:i]
		}
	}
	return acl
}

func (g *generator) perms() int32 {
	bit := int32(1) << g.IntN(5)
	return pick(g, wire.PermAll, wire.PermAll, wire.PermAll&^bit, wire.PermAll&^bit, bit, g.Int32N(32), pick[int32](g, 0, 32, 255, -1))
}

func (g *generator) id() wire.ID {
	switch roll := g.IntN(100); {
	case roll < 25:
		return wire.ID{Scheme: "world", Name: "anyone"}
	case roll < 55:
		return wire.ID{Scheme: "digest", Name: wire.Digest(pick(g, alice, bob))}
	case roll < 68:
		return wire.ID{Scheme: "auth", Name: pick(g, "", wire.Null)}
	case roll < 78:
		return wire.ID{Scheme: "ip", Name: pick(g, "127.0.0.1", "127.0.0.0/8", "10.0.0.0/8")}
	case g.null(8):
		return wire.ID{Scheme: pick(g, "world", "digest", "ip", "other", wire.Null), Name: wire.Null}
	}
	scheme := pick(g, oddSchemes...)
	return wire.ID{Scheme: scheme, Name: pick(g, oddIDs[scheme]...)}
}

// limits is the text of a quota, in the old form or the new.
func (g *generator) limits() []byte {
	count, size := pick(g, -1, g.IntN(8)), pick(g, -1, g.IntN(40))
	return []byte(pick(g,
		fmt.Sprintf("count=%d,bytes=%d", count, size),
		fmt.Sprintf("count=-1,bytes=-1=;byteHardLimit=%d;countHardLimit=%d", size, count),
		fmt.Sprintf("count=1,bytes=1=;byteHardLimit=%d;countHardLimit=%d", size, count),
		fmt.Sprintf("countHardLimit=%d", count),
	))
}
