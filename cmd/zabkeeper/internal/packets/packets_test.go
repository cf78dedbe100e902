package packets

import (
	"errors"
	"reflect"
	"testing"
	"time"
)

func TestRatesComeFromTwoReadings(t *testing.T) {
	start := time.Now()
	before := []reading{{at: start, zxid: 0x100000001, received: 10, connections: parseCons(
		" /10.0.0.1:5[1](queued=0,recved=4,sent=4,sid=0xa,lop=PING)\n" +
			" /10.0.0.2:5[1](queued=0,recved=9,sent=9,sid=0xd,lop=PING)\n",
	)}, {at: start, srvrErr: errors.New("down")}}
	after := []reading{{at: start.Add(2 * time.Second), zxid: 0x100000009, received: 50, connections: parseCons(
		" /10.0.0.1:5[1](queued=0,recved=24,sent=24,sid=0xa,lop=GETD)\n" +
			" /10.0.0.1:6[1](queued=0,recved=6,sent=6,sid=0xb,lop=GETD)\n" +
			" /[0:0:0:0:0:0:0:1]:7[1](queued=0,recved=2,sent=2,sid=0xc,lop=GETD)\n" +
			" /10.0.0.2:5[1](queued=0,recved=9,sent=9,sid=0xd,lop=PING)\n" +
			" /10.0.0.3:8[0](queued=0,recved=1,sent=0)\n",
	)}, {at: start.Add(2 * time.Second), received: 1000}}
	want := &Load{
		WindowMs: 2000, Txns: new(4.0), Members: []Member{{Address: "a", Packets: new(20.0)}, {Address: "b", Error: "down"}},
		Sessions: []Session{{"0xa", "a", "10.0.0.1:5", 10}, {"0xb", "a", "10.0.0.1:6", 3}},
		Hosts:    []HostLoad{{"10.0.0.1", 2, 13}, {"0:0:0:0:0:0:0:1", 1, 1}},
	}
	if got := between([]string{"a", "b"}, before, after, 2); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
