package word

import (
	"strings"
	"testing"
)

func TestParseSrvr(t *testing.T) {
	const answer = "Zookeeper version: 3.8.0-${mvngit.commit.id}, built on 2026-01-01 00:00 UTC\n" +
		"Latency min/avg/max: 1/2.5/17\nConnections: 3\nZxid: 0x10000008f\nMode: leader\n"
	want := Srvr{"Apache", "3.8.0", "leader", 0x10000008f, 2, Latency{1, 2.5, 17}}
	if got, err := ParseSrvr(answer); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	want.Implementation, want.Version = "ZabKeeper", "1.2.3"
	if got, err := ParseSrvr(strings.Replace(answer, "${mvngit.commit.id}", "zabkeeper-1.2.3", 1)); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, other := range []string{"HTTP/1.1 400 Bad Request\r\n", answer[:70], strings.Replace(answer, "leader", "\x1b[2J", 1)} {
		if got, err := ParseSrvr(other); err == nil {
			t.Errorf("%q gives %+v", other, got)
		}
	}
}
