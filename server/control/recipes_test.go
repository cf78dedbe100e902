package control_test

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// znodes lists paths in the order of their creation. After a space comes the owner's letter, or ! if it is unreadable.
type znodes []string

func (z znodes) Stat(wanted string) (proto.Stat, error) {
	for i, line := range z {
		switch at, owner, _ := strings.Cut(line, " "); {
		case at == wanted && owner == "!":
			return proto.Stat{}, control.Errorf(control.NoAuth, "no")
		case at == wanted && owner != "":
			return proto.Stat{Czxid: proto.Zxid(i), EphemeralOwner: proto.SessionID(owner[0] - 'a' + 10)}, nil
		case at == wanted, strings.HasPrefix(at, wanted+"/"):
			return proto.Stat{}, nil
		}
	}
	return proto.Stat{}, control.Errorf(control.NoNode, "no")
}

func (znodes) Data(string) ([]byte, error) { return nil, nil }

func (z znodes) Children(parent string) (names []string, err error) {
	for _, line := range z {
		if at, _, _ := strings.Cut(line, " "); path.Dir(at) == parent {
			names = append(names, path.Base(at))
		}
	}
	_, err = z.Stat(parent)
	return names, err
}

func TestWhoHoldsAndWhoWaits(t *testing.T) {
	for want, tree := range map[string]znodes{
		"":                                       {"/l/config", "/l/qn-0000000001"},
		"owns ephemeral a":                       {"/l a"},
		"owns ephemeral b, owns ephemeral a":     {"/l/2 a", "/l/1 b"},
		"holds lock a, waits lock b":             {"/l/x-99-0000000002 a", "/l/x-11-0000000010 b", "/l/config c"},
		"holds lock , waits lock , waits lock a": {"/l/lock-0000000001", "/l/lock-0000000002 !", "/l/lock-0000000003 a"},
		"holds read a, holds read b, waits write c, waits read d": {
			"/l/read-0000000004 d", "/l/write-0000000003 c", "/l/z-read-0000000001 a", "/l/read-0000000002 b",
		},
		"holds read a, holds write a, waits read b": {"/l/_c_1-__WRIT__0000000001 a", "/l/_c_0-__READ__0000000001 a", "/l/_c_2-__READ__0000000002 b"},
		"holds write a, holds read a":               {"/l/_c_1-__WRIT__0000000001 a", "/l/_c_2-__READ__0000000001 a"},
		"holds lease a, waits lease b, waits lease c": {
			"/l/leases", "/l/locks", "/l/leases/x-lease-0000000000 a",
			"/l/locks/x-lock-0000000001 b", "/l/leases/x-lease-0000000001 b", "/l/locks/x-lock-0000000002 c",
		},
		"holds lease a, waits lease a": {"/l/leases", "/l/leases/x-lease-0000000000 a", "/l/locks/x-lock-0000000001 a"},
		"holds lease a, holds lease b, waits lease c": {
			"/l/" + strings.Repeat("1", 32) + " a", "/l/" + strings.Repeat("f", 32) + " b", "/l-__lock__/x__lock__0000000002 c",
		},
	} {
		o, err := control.ReadOwnership(t.Context(), tree, control.OwnerQuery{Path: "/l"}, time.Time{})
		var got []string
		for _, c := range o.Contenders {
			got = append(got, c.State+" "+c.Kind+" "+strings.TrimPrefix(c.Session, "0x"))
		}
		if err != nil || strings.Join(got, ", ") != want {
			t.Errorf("%q: got %q and %v, want %q", tree, got, err, want)
		}
		if first, _ := control.ReadOwnership(t.Context(), tree, control.OwnerQuery{Path: "/l", Limit: 1}, time.Time{}); len(got) > 1 &&
			(len(first.Contenders) != 1 || first.Contenders[0] != o.Contenders[0] || first.More < len(got)-1) {
			t.Errorf("%q: with a limit of 1, got %+v", tree, first)
		}
	}
}

func TestASessionIsGivenInHexOrDecimal(t *testing.T) {
	for text, want := range map[string]proto.SessionID{
		"0x10": 16, "0X1F": 31, "1f": 31, "10": 10, "010": 10, "-2": -2, "0xfffffffffffffffe": -2, "18446744073709551614": -2,
		"": 0, "0": 0, "0x": 0, "0x-1": 0, "1_0": 0, "0x10000000000000000": 0,
	} {
		if got, err := control.ParseSession(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %v and %v", text, got, err)
		}
	}
}
