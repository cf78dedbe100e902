package operate_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func dialTCP(t *testing.T, addr string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	return socket
}

func openControl(t *testing.T, s *servertest.Server) (*control.Conn, net.Conn) {
	t.Helper()
	socket := dialTCP(t, s.Addr())
	conn, err := control.Open(t.Context(), socket, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return conn, socket
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if _, refused := errors.AsType[*control.Error](err); !refused || !strings.Contains(err.Error(), text) {
		t.Errorf("want a refusal that says %q, got %v", text, err)
	}
}

func TestTheElectionPortAnswersOnlyAMemberThatHasTheSecret(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 2)
	e.Wait()
	election := regexp.MustCompile(`election.*?(127\.0\.0\.1:\d+)|(127\.0\.0\.1:\d+).*election`).FindStringSubmatch(e.Servers()[0].Log())
	for _, c := range []struct {
		from, to         int64
		command, refusal string
	}{
		{2, 1, control.Member, "does not have its ensemble's secret"},
		{9, 1, control.Member, "not in its membership"},
		{2, 3, control.Member, "leads to server 1"},
		{2, 1, "any question", "did not introduce itself"},
	} {
		socket := dialTCP(t, election[1]+election[2])
		hello := peer.Hello{ID: c.from, Control: true}
		_, _ = socket.Write(hello.Append(nil))
		conn := control.NewConn(socket, time.Minute)
		wantRefusal(t, conn.Call(t.Context(), c.command, control.Introduction{To: c.to, Proof: []byte("guess")}, nil), c.refusal)
		if err := conn.Call(t.Context(), "any question", nil, nil); !errors.Is(err, control.ErrLost) {
			t.Errorf("after the refusal %q the connection answers %v", c.refusal, err)
		}
	}
}

func TestACallerNeedsWhatAClientNeeds(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, "enforce.auth.enabled=true", "enforce.auth.schemes=digest")
	conn, _ := openControl(t, s)
	wantRefusal(t, conn.Call(t.Context(), control.WhoAmI, nil, nil), "requires an authentication")

	conn, _ = openControl(t, s)
	wantRefusal(t, conn.Call(t.Context(), control.Auth, control.Credential{Scheme: "super"}, nil), "does not accept")

	conn, _ = openControl(t, s)
	var me control.Standing
	err := errors.Join(
		conn.Call(t.Context(), control.Auth, control.Credential{Scheme: "digest", Secret: []byte("super:guess")}, nil),
		conn.Call(t.Context(), control.WhoAmI, nil, &me))
	if err != nil || me.Administrator || !strings.Contains(strings.Join(me.Identities, " "), "super") {
		t.Errorf("a claim to the name super gives %+v, %v", me, err)
	}
}

func TestIdleCallersGiveWayToANewOne(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, "maxClientCnxns=0")
	_, oldest := openControl(t, s)
	var newest *control.Conn
	for range 64 {
		newest, _ = openControl(t, s)
	}
	_ = oldest.SetReadDeadline(time.Now().Add(20 * time.Second)) // This is before an idle caller's own limit.
	if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest connection reads %v", err)
	}
	if err := newest.Call(t.Context(), control.WhoAmI, nil, nil); err != nil {
		t.Error(err)
	}
}

func TestBadRequestsEndOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	for request, want := range map[string]string{
		"hello\n":                               "malformed request",
		`{"command":"dance"}` + "\n":            "does not know the command",
		`{"command":"auth","params":7}` + "\n":  "malformed parameters",
		strings.Repeat("x", control.MaxRequest): "",
	} {
		_, socket := openControl(t, s)
		fmt.Fprint(socket, request)
		if answer, err := io.ReadAll(socket); err != nil || !strings.Contains(string(answer), want) {
			t.Errorf("%.40q is answered %q, %v", request, answer, err)
		}
	}
	conn, _ := openControl(t, s)
	if err := conn.Call(t.Context(), control.WhoAmI, nil, nil); err != nil {
		t.Error(err)
	}
}
