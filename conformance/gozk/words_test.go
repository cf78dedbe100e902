package gozk

import (
	"io"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestFLWRuok(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		for _, addr := range s.addrs {
			harness.Equal(t, addr, zk.FLWRuok([]string{addr}, patience), []bool{true})
		}
	})
}

// FLWSrvr expects the build date as MM/DD/YYYY, so it fails on the answers of both Apache 3.9 and
// ZabKeeper. If only the date is rewritten in that form, it must parse the rest.
func TestFLWSrvr(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c := s.connect(t)
		c.create(t, "/a")
		_, stat := c.read(t, "/a")
		_, ok := zk.FLWSrvr([]string{c.Server()}, patience)
		harness.Equal(t, "FLWSrvr reads the date", ok, false)

		date := regexp.MustCompile(`built on (\d{4})-(\d\d)-(\d\d)`)
		answer := date.ReplaceAllString(ask(t, c.Server(), "srvr"), "built on $2/$3/$1")
		all, _ := zk.FLWSrvr([]string{answerOnce(t, answer)}, patience)
		stats := all[0]
		harness.Check(t, stats.Error)
		harness.Equal(t, stats.Version+" starts with Apache's number", strings.HasPrefix(stats.Version, "3.9."), true)
		harness.Equal(t, "the mode is known", stats.Mode != zk.ModeUnknown, true)
		harness.Equal(t, "standalone", stats.Mode == zk.ModeStandalone, len(s.addrs) == 1)
		harness.Equal(t, "zxid", int64(stats.Epoch)<<32|int64(stats.Counter), stat.Czxid)
		harness.Equal(t, "znodes, with the five of an empty tree", stats.NodeCount, 6)
		harness.Equal(t, "packets and connections are counted", stats.Received > 0 && stats.Sent > 0 && stats.Connections > 1, true)
	})
}

func ask(t *testing.T, addr, word string) string {
	t.Helper()
	answer, err := wire.Word(addr, word)
	harness.Check(t, err)
	return answer
}

// answerOnce returns an address that gives this answer to the first word it is sent.
func answerOnce(t *testing.T, answer string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.ReadFull(conn, make([]byte, 4))
			_, _ = io.WriteString(conn, answer)
		}
	}()
	return listener.Addr().String()
}
