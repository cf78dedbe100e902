package protocol

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

const (
	allWords = "4lw.commands.whitelist=*"
	version  = `3\.9\.5-[A-Za-z0-9.-]+, built on [^\n]+`
)

// answers holds the shape that monitoring tools expect of each word's answer.
var answers = map[string]string{
	"ruok": `imok`,
	"isro": `rw`,
	"srvr": `Zookeeper version: ` + version + `\nLatency min/avg/max: \d+/[\d.]+/\d+\nReceived: \d+\nSent: \d+\n` +
		`Connections: \d+\nOutstanding: \d+\nZxid: 0x[0-9a-f]+\nMode: standalone\nNode count: \d+\n`,
	"mntr": `zk_version\t` + version + `\n(zk_\w+\t[^\t\n]+\n)+`,
	"envi": `Environment:\nzookeeper\.version=` + version + `\n([\w.]+=[^\n]*\n)+`,
}

func word(t *testing.T, s *servertest.Server, text string) string {
	t.Helper()
	answer, err := wire.Word(s.Addr(), text)
	harness.Check(t, err)
	return answer
}

func wantAnswer(t *testing.T, word, answer string) {
	t.Helper()
	if !regexp.MustCompile(`^` + answers[word] + `$`).MatchString(answer) {
		t.Errorf("%s answers %q, want %s", word, answer, answers[word])
	}
}

func TestWordsHoweverTheyAreSent(t *testing.T) {
	t.Parallel()
	s := start(t, allWords)
	other := connect(t, s)
	for w := range answers {
		for _, pieces := range [][]string{{w}, {w + "\n"}, {w + "\r\n"}, {w[:1], w[1:]}, {w, "\n"}} {
			for _, halfClose := range []bool{false, true} {
				c := dial(t, s)
				for _, piece := range pieces {
					c.offer([]byte(piece))
					other.OK(ping) // This round trip gives the server time to read each piece separately.
				}
				if halfClose {
					_ = c.CloseWrite() // It fails if the server has closed already.
				}
				answer, err := c.RecvText()
				if err != nil {
					t.Fatalf("%q, half-closed %t: %v", pieces, halfClose, err)
				}
				wantAnswer(t, w, answer)
				harness.Check(t, c.Close())
			}
		}
	}
}

func TestWhitelist(t *testing.T) {
	t.Parallel()
	for list, allowed := range map[string]string{
		"":                   "srvr",
		"ruok":               "srvr ruok",
		"mntr , envi,,isro ": "srvr mntr envi isro",
		"ruok, *":            "srvr ruok mntr envi isro",
	} {
		s := start(t, "4lw.commands.whitelist="+list)
		for w := range answers {
			if answer := word(t, s, w+"\n"); strings.Contains(allowed, w) {
				wantAnswer(t, w, answer)
			} else {
				harness.Equal(t, fmt.Sprintf("with the whitelist %q", list), answer, w+" is not executed because it is not in the whitelist.\n")
			}
		}
	}
}

func TestWordsTellTheState(t *testing.T) {
	t.Parallel()
	s := start(t, allWords)
	c := connect(t, s)
	zxid := c.OK(node("/a"), ephemeral("/e"), wire.GetData("/a", true), wire.GetChildren("/a", true)).Zxid
	for w, lines := range map[string][]string{
		"srvr": {fmt.Sprintf("Zxid: %#x", zxid), "Node count: 7", "Outstanding: 0", "Connections: 2"},
		"mntr": {
			"zk_server_state\tstandalone", "zk_znode_count\t7", "zk_ephemerals_count\t1", "zk_watch_count\t2",
			"zk_num_alive_connections\t2", "zk_outstanding_requests\t0",
		},
	} {
		// The connection of an earlier word may still be counted.
		harness.Check(t, harness.Poll(func() error {
			answer := word(t, s, w)
			for _, line := range lines {
				if !strings.Contains(answer, "\n"+line+"\n") {
					return fmt.Errorf("no line %q in the answer to %s:\n%s", line, w, answer)
				}
			}
			return nil
		}))
	}
}
