package admin_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

const (
	patience  = 30 * time.Second
	withAdmin = "admin.enableServer=true"
	noLimit   = "admin.rateLimiterIntervalInMS=0"
	anyone    = "digest any:one"
)

var openACL = zk.WorldACL(zk.PermAll)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// eventually waits until got returns want.
func eventually[T comparable](t testing.TB, what string, got func() T, want T) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		if last := got(); last == want {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%s: got %#v, want %#v", what, last, want)
		}
	}
}

type silent struct{}

func (silent) Printf(string, ...any) {}

func connect(t testing.TB, s *servertest.Server) *zk.Conn {
	t.Helper()
	c, _, err := zk.Connect([]string{s.Addr()}, time.Minute, zk.WithLogger(silent{}))
	check(t, err)
	t.Cleanup(c.Close)
	eventually(t, "the client's state", c.State, zk.StateHasSession)
	return c
}

func create(t testing.TB, c *zk.Conn, flags int32, paths ...string) {
	t.Helper()
	for _, path := range paths {
		_, err := c.Create(path, []byte("data"), flags, openACL)
		check(t, err)
	}
}

func word(t testing.TB, s *servertest.Server, text string) string {
	t.Helper()
	conn, err := net.Dial("tcp", s.Addr())
	check(t, err)
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	check(t, err)
	answer, err := io.ReadAll(conn)
	check(t, err)
	return string(answer)
}

type response struct {
	status int
	header http.Header
	body   []byte
}

func send(t testing.TB, req *http.Request) response {
	t.Helper()
	req.Close = true
	resp, err := (&http.Client{Timeout: patience, Transport: &http.Transport{ExpectContinueTimeout: patience}}).Do(req)
	check(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	return response{resp.StatusCode, resp.Header, body}
}

// request runs an admin command. It uses POST if there is a body.
func request(t testing.TB, s *servertest.Server, command, authorization string, body []byte) response {
	t.Helper()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequest(method, "http://"+s.AdminAddr()+"/commands/"+command, bytes.NewReader(body))
	check(t, err)
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	return send(t, req)
}

// field returns a part of the JSON as compact text, and a string without its quotes.
func (r response) field(t testing.TB, path ...string) string {
	t.Helper()
	var value any
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.UseNumber()
	check(t, decoder.Decode(&value))
	for _, key := range path {
		value = value.(map[string]any)[key]
	}
	if text, ok := value.(string); ok {
		return text
	}
	text, err := json.Marshal(value)
	check(t, err)
	return string(text)
}
