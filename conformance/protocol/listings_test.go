package protocol

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestStmkWaitsForItsMask(t *testing.T) {
	t.Parallel()
	const stmk = "stmk\x00\x00\x00\x00\x00\x00\x01\x02"
	s := start(t, allWords)
	other, cut, whole := connect(t, s), dial(t, s), dial(t, s)
	cut.offer([]byte(stmk[:11]))
	harness.Check(t, cut.CloseWrite())
	answer, err := cut.RecvText()
	harness.Check(t, err)
	harness.Equal(t, "cut short", answer+word(t, s, "gtmk"), "306")

	for _, piece := range []string{stmk[:4], stmk[4:9], stmk[9:]} {
		whole.offer([]byte(piece))
		other.OK(ping) // This round trip gives the server time to read each piece separately.
	}
	answer, err = whole.RecvText()
	harness.Check(t, err)
	harness.Equal(t, "in pieces", answer+" "+word(t, s, "gtmk"), "258 258")

	s = start(t, "4lw.commands.whitelist=gtmk")
	harness.Equal(t, "not in the whitelist", word(t, s, stmk)+word(t, s, "gtmk"), "stmk is not executed because it is not in the whitelist.\n306")
}

func TestAWatchedPathCannotForgeALine(t *testing.T) {
	t.Parallel()
	s := start(t, allWords)
	connect(t, s).OK(wire.Req(wire.OpAddWatch, "/a\n0x1\n\t/b", 0))
	_, paths, _ := strings.Cut(word(t, s, "wchc"), "\n")
	harness.Equal(t, "wchc", paths, "\t"+`"/a\n0x1\n\t/b"`+"\n\n")
}

func TestAnUnreadListingHoldsUpNobody(t *testing.T) {
	t.Parallel()
	const watches, length = 16, 500_000 // The listing is more than the sockets can buffer.
	s := start(t, allWords, "nio.sessionlessCnxnTimeout=600000")
	c := connect(t, s)
	for i := range watches {
		c.OK(wire.Req(wire.OpAddWatch, fmt.Sprintf("/%0*d", length-1, i), 0))
	}
	unread := dial(t, s)
	unread.offer([]byte("wchp\n"))
	harness.Check(t, unread.CloseWrite())
	_, err := unread.Read(make([]byte, 1))
	harness.Check(t, err)

	c.OK(node("/a"), wire.GetData("/a", true))
	harness.Equal(t, "wchs", word(t, s, "wchs"), "1 connections watching 17 paths\nTotal watches:17\n")
	rest, err := unread.RecvText()
	harness.Check(t, err)
	harness.Equal(t, "paths in the answer", strings.Count(rest, "\n\t0x"), watches)
}
