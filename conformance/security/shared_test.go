package security

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// The helpers in this file have no build tag, because the in-process tests use them too.

// password opens every store and belongs to every user, so that one search shows whether any has leaked.
const password = "open-sesame"

func write(t *testing.T, name, text string) string {
	t.Helper()
	name = filepath.Join(t.TempDir(), name)
	harness.Check(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

// client is a session on a plain port.
type client struct{ wiretest.Client }

func connect(t *testing.T, addr string) *client {
	t.Helper()
	return &client{wiretest.Greet(t, addr, wire.Hello{Timeout: 40_000, Password: make([]byte, 16)})}
}

// ok sends one request at a time.
func (c *client) ok(reqs ...wire.Request) (last wire.Reply) {
	c.T.Helper()
	for _, req := range reqs {
		last = c.Want(wire.OK, req)
	}
	return last
}

var whoAmI = wire.Req(wire.OpWhoAmI)

// overTLS opens a session, and returns the replies to the requests.
func overTLS(addr string, c *tls.Config, reqs ...wire.Request) (replies []wire.Reply, state tls.ConnectionState, err error) {
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: wire.Patience}, "tcp", addr, c)
	if err != nil {
		return nil, state, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(wire.Patience))
	exchange := func(frame []byte) (payload []byte) {
		var length int32
		if _, err = conn.Write(frame); err == nil {
			err = binary.Read(conn, binary.BigEndian, &length)
		}
		if err == nil {
			payload = make([]byte, length)
			_, err = io.ReadFull(conn, payload)
		}
		return payload
	}
	exchange(wire.Hello{Timeout: 10_000, Password: make([]byte, 16)}.Frame())
	for i := 0; i < len(reqs) && err == nil; i++ {
		if payload := exchange(reqs[i].Frame(int32(i + 1))); err == nil {
			var reply wire.Reply
			reply, err = wire.Decode(reqs[i].Op, payload)
			replies = append(replies, reply)
		}
	}
	return replies, conn.ConnectionState(), err
}

func wantTurnedAway(t *testing.T, addr string, c *tls.Config, why string) {
	t.Helper()
	if _, _, err := overTLS(addr, c); err == nil {
		t.Errorf("a client with %s gets a session", why)
	}
}

func get(t *testing.T, url string, c *tls.Config, authorization string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, url, nil)
	harness.Check(t, err)
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: c, DisableKeepAlives: true}, Timeout: wire.Patience}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	return response.StatusCode, string(text)
}

// jaasFlags turn fips-mode off, without which Apache 3.9's client does not try DIGEST-MD5.
func jaasFlags(t *testing.T, sections ...string) []string {
	return []string{"-Djava.security.auth.login.config=" + write(t, "jaas.conf", strings.Join(sections, "")), "-Dzookeeper.fips-mode=false"}
}

func digestSection(name, options string) string {
	return name + " {\n  org.apache.zookeeper.server.auth.DigestLoginModule required\n    " + options + ";\n};\n"
}

func digestLogin(section, user, password string) string {
	return digestSection(section, fmt.Sprintf(`username="%s" password="%s"`, user, password))
}

var mustAuthenticate = []string{"quorum.auth.enableSasl=true", "quorum.auth.learnerRequireSasl=true", "quorum.auth.serverRequireSasl=true"}

func quorumDigest(t *testing.T) []string {
	return jaasFlags(t, digestSection("QuorumServer", `user_peer="`+password+`"`), digestLogin("QuorumLearner", "peer", password),
		digestLogin("Impostor", "peer", "wrong"))
}

func auditLines(log string) (lines []string) {
	for _, m := range regexp.MustCompile(`(?m)Slf4jAuditLogger(?::| -) (.*)$`).FindAllStringSubmatch(log, -1) {
		lines = append(lines, m[1])
	}
	return lines
}

// awaitLogged waits until the server's log contains part.
func awaitLogged(t *testing.T, s interface{ Log() string }, part string) {
	t.Helper()
	harness.Await(t, part+" in the log", func() bool { return strings.Contains(s.Log(), part) })
}
