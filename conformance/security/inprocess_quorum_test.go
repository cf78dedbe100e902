package security

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/certtest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

// trio is the addresses of an ensemble of three. Unlike servertest.Ensemble, it lets each member have its own settings.
type trio struct {
	t           *testing.T
	lines       []string
	quorumAddrs map[int]string // by server id
}

func newTrio(t *testing.T) trio {
	e := trio{t: t, quorumAddrs: map[int]string{}}
	for id := 1; id <= 3; id++ {
		e.quorumAddrs[id] = harness.FreePort(t).Addr()
		e.lines = append(e.lines, fmt.Sprintf("server.%d=%s:%d", id, e.quorumAddrs[id], harness.FreePort(t).Number))
	}
	return e
}

// start starts a member, and does not wait for it to serve.
func (e trio) start(id int, settings ...[]string) *servertest.Server {
	e.t.Helper()
	dataDir := filepath.Dir(write(e.t, "myid", strconv.Itoa(id)))
	own := []string{"dataDir=" + dataDir, "initLimit=600", "syncLimit=600"}
	return servertest.Start(e.t, slices.Concat(own, e.lines, slices.Concat(settings...))...)
}

// wantToServeTogether waits until the two servers have these roles, and checks that a write passes between them.
func wantToServeTogether(t *testing.T, follower, leader *servertest.Server) {
	t.Helper()
	harness.Eventually(t, "the roles", func() []string { return []string{follower.Mode(), leader.Mode()} }, []string{"follower", "leader"})
	connect(t, follower.Addr()).OK(wire.Create("/replicated", nil, wire.Persistent))
	connect(t, leader.Addr()).OK(wire.Req(wire.OpSync, "/"), wire.Exists("/replicated", false))
}

func peerTLS(own, ca *certtest.Cert) []string {
	return append(pemStores("ssl.quorum.", own, ca), "sslQuorum=true", "ssl.quorum.allowReverseDnsLookup=false")
}

func peerSASL(t *testing.T) []string { return append(quorumDigest(t), mustAuthenticate...) }

// The stranger has the highest id, and it runs beside server 1 before server 2 starts. If its vote counted, it would
// therefore become the leader.
func TestAnEnsembleElectsWithoutAPeerThatFailsTLSOrSASL(t *testing.T) {
	t.Parallel()
	ca := certtest.SelfSigned(t, "ca")
	withTLS, withSASL := peerTLS(ca.Issue(t, "server", loopback), ca), peerSASL(t)
	for name, c := range map[string]struct {
		members, stranger []string // The stranger's settings follow the members' and override them.
		logged            string
	}{
		"no TLS":           {withTLS, []string{"sslQuorum=false"}, "does not look like a TLS handshake"},
		"another CA":       {withTLS, peerTLS(certtest.SelfSigned(t, "other ca").Issue(t, "server", loopback), ca), "unknown authority"},
		"another host":     {withTLS, peerTLS(ca.Issue(t, "server", "127.0.0.2"), ca), "is not for 127.0.0.1"},
		"no SASL":          {withSASL, []string{"quorum.auth.learnerRequireSasl=false", "quorum.auth.serverRequireSasl=false"}, "does not use SASL"},
		"a wrong password": {withSASL, []string{"quorum.auth.learner.saslLoginContext=Impostor"}, `the password of \"peer\" is wrong`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newTrio(t)
			first, stranger := e.start(1, c.members), e.start(3, c.members, c.stranger)
			awaitLogged(t, first, c.logged)
			wantToServeTogether(t, first, e.start(2, c.members))
			harness.WantNotIn(t, stranger.Log(), `"serving"`)
		})
	}
}

// A stranger could skip the election and ask the leader for its data directly.
func TestTheQuorumPortAnswersALearnerOnlyAfterTLSOrSASL(t *testing.T) {
	t.Parallel()
	const followerInfo, leaderInfo = 11, 17 // the types of the first two packets between a learner and its leader
	ca := certtest.SelfSigned(t, "ca")
	withTLS := peerTLS(ca.Issue(t, "server", loopback), ca)
	for name, c := range map[string]struct {
		settings []string
		answered bool
	}{
		"TLS":           {withTLS, false},
		"SASL":          {peerSASL(t), false},
		"TLS and SASL":  {slices.Concat(withTLS, peerSASL(t)), false},
		"optional TLS":  {slices.Concat(withTLS, []string{"portUnification=true"}), true},
		"optional SASL": {append(peerSASL(t), "quorum.auth.serverRequireSasl=false"), true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newTrio(t)
			wantToServeTogether(t, e.start(1, c.settings), e.start(2, c.settings))

			learner := wiretest.Dial(t, e.quorumAddrs[2])
			info := wire.Append(nil, int64(3), 0x10000, int64(0)) // the server id, protocol version and config version
			harness.Check(t, learner.SendRaw(wire.Append(nil, followerInfo, int64(0), info, -1)))
			answer, err := learner.RecvInt()
			if c.answered && (err != nil || answer != leaderInfo) {
				t.Errorf("got the packet type %d and the error %v, want LEADERINFO", answer, err)
			}
			if !c.answered && !errors.Is(err, wire.ErrClosed) {
				t.Errorf("got the packet type %d and the error %v, want the connection closed", answer, err)
			}
		})
	}
}
