package cons

import (
	"maps"
	"testing"
)

func TestConsGivesTheAddressOfEachSession(t *testing.T) {
	got := map[string]Connection{}
	parseCons(` /10.0.0.1:1[0](queued=0,recved=1,sent=0)
 /10.0.0.2:2[1](queued=0,recved=1,sent=1,sid=0x2,lop=SESS,est=1000,to=4000,lzxid=0x1)
 /[0:0:0:0:0:0:0:1]:3[1](queued=0,recved=1,sent=1,sid=0x3,lop=SESS,est=1000,to=4000,lzxid=0x1)
 host/0:0:0:0:0:0:0:1:4[1](queued=0,recved=1,sent=1,sid=0x4,lop=SESS,est=1000,to=4000,lzxid=0x1)
`, 1, got)
	want := map[string]string{"0x2": "10.0.0.2:2", "0x3": "[::1]:3", "0x4": "[::1]:4"}
	if !maps.EqualFunc(got, want, func(c Connection, address string) bool { return c.Client.Address == address && c.TimeoutMs == 4000 }) {
		t.Errorf("got %+v", got)
	}
}

func TestDumpGivesEverySessionWithItsEphemerals(t *testing.T) {
	const rest = "ephemeral nodes dump:\nSessions with Ephemerals (1):\n0x2:\n\t/a\n\t/b\nConnections dump:\nConnections Sets (1)/(1):\n\t/c\n"
	for _, sessions := range []string{"Global Sessions(2):\n0x1\t4000ms\n0x2\t4000ms\n", "Session Sets (1)/(2):\n2 expire at noon:\n\t0x1\n\t0x2\n"} {
		if got := parseDump("SessionTracker dump:\n" + sessions + rest); !maps.Equal(got, map[string]int{"0x1": 0, "0x2": 2}) {
			t.Errorf("got %v from %q", got, sessions)
		}
	}
}
