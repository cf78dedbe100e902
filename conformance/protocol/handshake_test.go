package protocol

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// passwordOf derives a session's password as every Apache server does, with java.util.Random
// (ZooKeeperServer.generatePasswd).
func passwordOf(session int64) []byte {
	const multiplier, mask = 0x5DEECE66D, 1<<48 - 1
	state := (uint64(session) ^ 0xB3415C00 ^ multiplier) & mask
	var password []byte
	for range 4 {
		state = (state*multiplier + 11) & mask
		password = binary.LittleEndian.AppendUint32(password, uint32(state>>16))
	}
	return password
}

func TestSessionIDsAndPasswordsCanBeApaches(t *testing.T) {
	t.Parallel()
	harness.Equal(t, "a password that Apache 3.9.5 gave", hex.EncodeToString(passwordOf(0x0100000c1d640000)), "dea51d0d1345e271ec46eb9614831743")
	s := start(t, "zabkeeper.sessionPasswords=apache")
	seen := map[int64]bool{}
	for range 10 {
		session := connect(t, s).Session
		harness.Equal(t, "the password", session.Password, passwordOf(session.Session))
		harness.Equal(t, "the top byte of the id", session.Session>>56, 1)
		harness.Equal(t, "the id was given before", seen[session.Session], false)
		seen[session.Session] = true
	}
}

func TestAStrangerWhoKnowsASessionsIDCannotResumeIt(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := connect(t, s)
	harness.Equal(t, "the top byte of the id", c.Session.Session>>56, 1)
	wiretest.WantExpired(t, s.Addr(), wire.Hello{Timeout: longTimeout, Session: c.Session.Session, Password: passwordOf(c.Session.Session)})
	c.OK(ping)
	greet(t, s, c.Session).OK(ping)
}

func TestHandshakeForms(t *testing.T) {
	t.Parallel()
	s := start(t, "zabkeeper.sessionPasswords=apache")
	for name, h := range map[string]wire.Hello{
		"44 bytes":         {Password: make([]byte, 16), Short: true},
		"45 bytes":         {Password: make([]byte, 16)},
		"read-only client": {Password: make([]byte, 16), ReadOnly: true},
		"null password":    {Short: true},
		"empty password":   {Password: []byte{}},
		"long password":    {Password: make([]byte, 200)},
		"other protocol":   {Protocol: 7},
		"negative zxid":    {LastZxid: -1},
	} {
		t.Run(name, func(t *testing.T) {
			h.Timeout = longTimeout
			c := greet(t, s, h)
			id := c.Session.Session
			harness.Equal(t, "the answer", c.Session, wire.Hello{Timeout: longTimeout, Session: id, Password: passwordOf(id), Short: h.Short})
			c.OK(ping)
		})
	}
}

func TestTimeoutIsClamped(t *testing.T) {
	t.Parallel()
	for _, limits := range []struct {
		settings []string
		min, max int32
	}{
		{[]string{"tickTime=3000", "maxSessionTimeout=-1"}, 6000, 60_000},
		{[]string{"minSessionTimeout=7001", "maxSessionTimeout=9001"}, 7001, 9001},
	} {
		s := start(t, limits.settings...)
		for asked, want := range map[int32]int32{
			math.MinInt32: limits.min, 0: limits.min, limits.min - 1: limits.min, limits.min + 1: limits.min + 1,
			limits.max: limits.max, limits.max + 1: limits.max, math.MaxInt32: limits.max,
		} {
			harness.Equal(t, fmt.Sprintf("with %v, the timeout for %d", limits.settings, asked), greet(t, s, wire.Hello{Timeout: asked}).Session.Timeout, want)
		}
	}
}

func TestRequestsRightBehindTheHandshake(t *testing.T) {
	t.Parallel()
	s := start(t)
	h := wire.Hello{Timeout: longTimeout}
	for _, path := range []string{"/new", "/resumed"} {
		c := dial(t, s)
		c.raw(slices.Concat(h.Frame(), c.Encode(ephemeral(path), wire.Exists(path, false))))
		c.awaitHello()
		harness.Equal(t, "the created path", c.Next().Path, path)
		harness.Equal(t, "the owner", c.Next().Stat.EphemeralOwner, c.Session.Session)
		h = c.Session
	}
}

func TestFramesMayArriveInAnyPieces(t *testing.T) {
	t.Parallel()
	s := start(t)
	c, other := dial(t, s), connect(t, s)
	h := wire.Hello{Timeout: longTimeout}
	for _, b := range slices.Concat(h.Frame(), c.Encode(wire.Create("/a", []byte("value"), wire.Persistent), wire.GetData("/a", false))) {
		c.raw([]byte{b})
		other.OK(ping) // This round trip gives the server time to read each byte separately.
	}
	c.awaitHello()
	harness.Equal(t, "the created path", c.Next().Path, "/a")
	harness.Equal(t, "the data", string(c.Next().Data), "value")
}

func TestClientAheadOfTheServerIsTurnedAwayUnanswered(t *testing.T) {
	t.Parallel()
	s := start(t)
	first := connect(t, s)
	zxid := first.OK(node("/a")).Zxid
	for _, h := range []wire.Hello{{Timeout: longTimeout}, first.Session, {Session: 12345}} {
		h.LastZxid = zxid + 1
		c := dial(t, s)
		c.raw(h.Frame())
		c.WantClosed()
	}
	harness.Equal(t, "the zxid after the refusals", first.OK(ping).Zxid, zxid)
	level := first.Session
	level.LastZxid = zxid
	harness.Equal(t, "the session of a client that is level", greet(t, s, level).Session, first.Session)
}

func TestResume(t *testing.T) {
	t.Parallel()
	s := start(t)
	old := connect(t, s)
	old.OK(wire.Auth("digest", "alice:secret"))
	zxid := old.OK(ephemeral("/mine"), wire.GetData("/mine", true)).Zxid

	session := old.Session
	session.Timeout, session.Short = longTimeout-1, true
	c := resume(t, s, session)
	old.WantClosed()
	r := c.OK(wire.Req(wire.OpWhoAmI))
	harness.Equal(t, "the zxid after a resume", r.Zxid, zxid)
	harness.Equal(t, "the identities", r.IDs, []wire.ID{{Scheme: "ip", Name: "127.0.0.1"}})
	// The watch went with the old connection, so no event comes before this reply.
	harness.Equal(t, "the owner", c.OK(wire.SetData("/mine", nil)).Stat.EphemeralOwner, session.Session)
}

// Apache closes the session's rightful connection before it checks the password
// (ZooKeeperServer.processConnectRequest).
func TestWrongPasswordLeavesTheSessionAlone(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := connect(t, s)
	right := c.Session.Password
	flipped := slices.Clone(right)
	flipped[15] ^= 1
	for i, password := range [][]byte{nil, {}, make([]byte, 16), flipped, right[:15], append(slices.Clone(right), 0)} {
		wiretest.WantExpired(t, s.Addr(), wire.Hello{Timeout: 1, Session: c.Session.Session, Password: password, Short: i%2 == 0})
		c.OK(ping)
	}
}

func TestUnknownSessionIsExpired(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, id := range []int64{1, -1, math.MinInt64, connect(t, s).Session.Session + 1} {
		wiretest.WantExpired(t, s.Addr(), wire.Hello{Timeout: longTimeout, Session: id, Password: passwordOf(id)})
	}
}

func TestTruncatedHandshakeIsClosed(t *testing.T) {
	t.Parallel()
	s := start(t)
	other := connect(t, s)
	zxid := other.OK(ping).Zxid
	whole := wire.Hello{Timeout: longTimeout, Password: make([]byte, 16), Short: true}.Frame()[4:]
	frames := [][]byte{wire.Frame(wire.Raw(whole[:24]), -2), wire.Frame(wire.Raw(whole[:24]), math.MaxInt32)}
	for n := range whole {
		frames = append(frames, wire.Frame(wire.Raw(whole[:n])))
	}
	for _, frame := range frames {
		c := dial(t, s)
		c.raw(frame)
		c.WantClosed()
		c.wantLogged(s, "(?i)handshake")
	}
	harness.Equal(t, "the zxid after the refusals", other.OK(ping).Zxid, zxid)
}

// Apache restarts the timeout with each byte (NIOServerCnxnFactory.touchCnxn), so a client that trickles bytes can hold
// a connection for ever.
func TestHandshakeDeadline(t *testing.T) {
	t.Parallel()
	s := start(t, "-Dzookeeper.nio.sessionlessCnxnTimeout=500")
	established, silent, halting, trickling := connect(t, s), dial(t, s), dial(t, s), dial(t, s)
	halting.raw(wire.Hello{}.Frame()[:10])
	trickling.raw(wire.Append(nil, 100_000))
	go func() {
		_ = harness.Poll(func() error {
			if trickling.SendRaw([]byte{0}) == nil {
				return errors.New("still open")
			}
			return nil
		})
	}()
	trickling.WantClosed()
	silent.WantClosed()
	halting.WantClosed()
	established.OK(ping)
}
