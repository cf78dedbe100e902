package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// Each packet is short enough for Flush to write it, until the socket is full.
func TestPacketsStayWholeAndInOrderWhenTheSocketFills(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	near, err1 := net.Dial("tcp", listener.Addr().String())
	far, err2 := listener.Accept()
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	defer near.Close()
	defer far.Close()
	if err := errors.Join(near.(*net.TCPConn).SetWriteBuffer(16<<10), far.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	tr := &Transport{ctx: t.Context(), options: Options{QueueBytes: 1 << 30}, links: map[zab.Link]*link{}}
	l := tr.newLink(1)
	tr.links[l.id] = l
	conn, calls := newPeerConn(near, ""), 0
	l.tryWrite = func(b []byte) int {
		if calls++; calls%3 == 0 { // A kernel takes only a part at moments that a test cannot choose.
			b = b[:len(b)-7]
		}
		return conn.nonBlockingWrite()(b)
	}

	var want []byte
	direct := 0
	for zxid := range proto.Zxid(1000) {
		p := peer.Packet{Type: peer.Proposal, Zxid: zxid, Data: bytes.Repeat([]byte{byte(zxid)}, 3001)}
		tr.Send(l.id, p)
		tr.Flush()
		if want = p.Append(want); l.bytes == 0 {
			direct++
		}
	}
	if direct == 0 || l.bytes == 0 {
		t.Fatalf("%d packets were written at once, and %d bytes are left; want some of each", direct, l.bytes)
	}
	l.closing = true
	done := make(chan error, 1)
	go func() { done <- tr.write(l, conn) }()
	got, err := io.ReadAll(far)
	if err := errors.Join(err, <-done); err != nil || !bytes.Equal(got, want) || l.bytes != 0 {
		t.Errorf("%d bytes have come for %d, and %d count as queued (%v)", len(got), len(want), l.bytes, err)
	}
}
