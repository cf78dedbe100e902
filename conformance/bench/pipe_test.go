package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func stat(mzxid int64, length int) wire.Raw {
	return wire.Append(nil, int64(1), mzxid, int64(0), int64(0), 0, 0, 0, int64(0), length, 0, int64(1))
}

func readThenWrite() *pipe {
	return &pipe{script: newScript([]call{{"/a", []byte("abc"), false}, {"/a", []byte("abc"), true}})}
}

func TestOnlyRightRepliesCount(t *testing.T) {
	read, write := wire.Frame(0, int64(5), 0, "abc", stat(4, 3)), wire.Frame(1, int64(6), 0, stat(6, 3))
	both := slices.Concat(read, write)
	for cut := range len(both) {
		p := readThenWrite()
		n, rest, err := p.consume(both[:cut])
		harness.Check(t, err)
		more, rest, err := p.consume(slices.Concat(rest, both[cut:]))
		if n+more != 2 || len(rest) > 0 || err != nil {
			t.Fatalf("cut at %d: %d replies, %d bytes left, error %v", cut, n+more, len(rest), err)
		}
	}
	for name, replies := range map[string][][]byte{
		"an error":           {wire.Frame(0, int64(5), int32(wire.NoNode))},
		"another xid":        {wire.Frame(1, int64(5), 0, "abc", stat(4, 3))},
		"other data":         {wire.Frame(0, int64(5), 0, "abd", stat(4, 3))},
		"no new zxid":        {read, wire.Frame(1, int64(5), 0, stat(5, 3))},
		"a write not shown":  {read, wire.Frame(1, int64(6), 0, stat(4, 3))},
		"going back in time": {read, write, read},
	} {
		if n, _, err := readThenWrite().consume(slices.Concat(replies...)); err == nil || n != len(replies)-1 {
			t.Errorf("%s: %d replies count, error %v", name, n, err)
		}
	}

	p := readThenWrite()
	if n := testing.AllocsPerRun(100, func() { p.zxid = 0; _, _, _ = p.consume(both) }); n != 0 {
		t.Errorf("checking two replies allocates %v times", n)
	}
}

func TestCountedWritesReachedTheServer(t *testing.T) {
	addr := servertest.Start(t).Addr()
	w := workload{conns: 1, inFlight: 64, reads: 1, writes: 1, nodes: 1, size: 100}
	harness.Check(t, w.populate(addr))
	l, err := w.start([]string{addr})
	harness.Check(t, err)
	defer l.stop()
	harness.Check(t, harness.Poll(func() error {
		harness.Check(t, l.wait(0))
		if n := l.answered(); n < 2500 { // Twice round the script.
			return fmt.Errorf("only %d replies", n)
		}
		return nil
	}))
	l.stop()

	conn, _, err := wire.Connect(addr, wire.Hello{Timeout: sessionTimeout})
	harness.Check(t, err)
	defer conn.Close()
	replies, err := conn.Do(wire.Exists(nodePath(0), false))
	harness.Check(t, err)
	if uncounted := int64(replies[0].Stat.Version) - l.answered()/2; uncounted < 0 || uncounted > int64(w.inFlight) {
		t.Errorf("%d replies were counted, half to writes, and the version is %d", l.answered(), replies[0].Stat.Version)
	}
}
