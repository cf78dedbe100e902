package quorum

import (
	"errors"
	"strings"
	"testing"
)

func TestReconfigure(t *testing.T) {
	const (
		one = "server.1=a:1:2:participant;a:3\n"
		two = "server.2=127.0.0.1:1:2:participant;0.0.0.0:3\n"
		old = one + two + "version=7"
	)
	for name, c := range map[string]struct {
		joining, leaving string
		whole            []byte
		want, fault      string
	}{
		"nothing":              {want: one + two},
		"leave":                {leaving: " 2, ,9", want: one},
		"all leave":            {leaving: "1,2", want: ""},
		"join":                 {joining: "server.3 = c:1:2:observer;3,", want: one + two + "server.3=c:1:2:observer;0.0.0.0:3\n"},
		"bare id":              {joining: "3=c:1:2;c:3", leaving: "2", want: one + "server.3=c:1:2:participant;c:3\n"},
		"change of role":       {joining: "server.1=a:1:2:observer;a:3", want: "server.1=a:1:2:observer;a:3\n" + two},
		"leave and join":       {joining: "server.1=a:1:2;a:3", leaving: "1", want: one + two},
		"a leaver's address":   {joining: "server.0=a:1:2;a:3", leaving: "1", want: "server.0=a:1:2:participant;a:3\n" + two},
		"shared loopback":      {joining: "server.3=127.0.0.1:1:2;3", want: one + two + "server.3=127.0.0.1:1:2:participant;0.0.0.0:3\n"},
		"taken address":        {joining: "server.3=A:3:4;5", fault: "another server has the address a:3"},
		"two joiners clash":    {joining: "server.3=c:1:2;5,server.4=c:2:3;5", fault: "another server"},
		"no client port":       {joining: "server.3=c:1:2", fault: "needs a client port"},
		"no equals sign":       {joining: "c:1:2;3", fault: "does not fit"},
		"bad port":             {joining: "server.3=c:x:2;3", fault: "not a port"},
		"bad joining id":       {joining: "server.x=c:1:2;3", fault: "not a number"},
		"bad leaving id":       {leaving: "server.1", fault: "not a number"},
		"whole":                {leaving: "x", whole: []byte("server.5=e:1:2, version=9"), want: "server.5=e:1:2:participant\n"},
		"whole and empty":      {joining: "x", whole: []byte{}, want: ""},
		"whole with groups":    {whole: []byte("server.1=a:1:2;a:3\ngroup.1=1"), want: one + "group.1=1\nweight.1=1\n"},
		"whole with other key": {whole: []byte("tickTime=1"), fault: "only server.N"},
		"whole with bad id":    {whole: []byte("server.x=a:1:2"), fault: "not a number"},
	} {
		t.Run(name, func(t *testing.T) {
			m := mustParse(t, old)
			next, err := m.Reconfigure([]byte(c.joining), []byte(c.leaving), c.whole)
			switch {
			case m.String() != old:
				t.Errorf("the old membership became %q", m)
			case c.fault == "" && (err != nil || next.String() != c.want+"version=0"):
				t.Errorf("got %q, %v; want %q", next, err, c.want)
			case c.fault != "" && (err == nil || !strings.Contains(err.Error(), c.fault)):
				t.Errorf("got %v, want %q", err, c.fault)
			case errors.Is(err, ErrNotNumber) != (c.fault == "not a number"):
				t.Errorf("%v is marked wrongly", err)
			}
		})
	}
}

func TestGroupsChangeOnlyAsAWhole(t *testing.T) {
	m := mustParse(t, "server.1=a:1:2\ngroup.1=1")
	if _, err := m.Reconfigure([]byte("server.2=b:1:2;3"), nil, nil); err == nil {
		t.Error("an incremental change was accepted")
	}
	if _, err := m.Reconfigure(nil, nil, []byte("server.2=b:1:2")); err != nil {
		t.Error(err)
	}
}
