//go:build conformance

package monitoring

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// The questions are asked in this order, so that the commands which reset counters come last.
const (
	words    = "srvr stat cons conf mntr envi dirs dump hash isro ruok wchs wchc wchp gtmk stmk\x00\x00\x00\x00\x00\x00\x01\x02 gtmk crst cons srst srvr"
	commands = `ruok conf config configuration cons connections dirs dump env envi environment gtmk get_trace_mask hash
		icfg initial_configuration isro is_read_only lsnp last_snapshot lead leader mntr monitor obsr observers
		srvr server_stats stat stats sysp system_properties voting_view wchc watches wchp watches_by_path wchs watch_summary
		zabstate stmk stmk?traceMask=x stmk?traceMask=7 set_trace_mask?traceMask=306 nonsense snap snapshot`
	resets = "crst connection_stat_reset srst stat_reset orst observer_connection_stat_reset"
)

var surveyConfig = harness.Config{Admin: true, Settings: []string{
	"maxSessionTimeout=600000", "preAllocSize=64", "forceSync=no", "admin.rateLimiterIntervalInMS=0", "enforceQuota=true",
}}

// A survey is all that one kind of server has answered, by mode and question.
type survey struct {
	t        *testing.T
	answers  map[string]string
	sessions []string // pairs of an id as it is printed, and a number that stands for it
}

func newSurvey(t *testing.T) *survey { return &survey{t: t, answers: map[string]string{}} }

func (v *survey) connect(s *harness.Server) *wire.Conn {
	c, hello, err := wire.Connect(s.Addr, wire.Hello{Timeout: 600000, Password: make([]byte, 16)})
	harness.Check(v.t, err)
	v.t.Cleanup(func() { _ = c.Close() })
	n := strconv.Itoa(len(v.sessions)/4 + 1)
	v.sessions = append(v.sessions, fmt.Sprintf("%#x", hello.Session), "0x"+n, strconv.FormatInt(hello.Session, 10), n)
	return c
}

// reset clears the servers' counters, which include the four-letter words that were sent while
// waiting for them to start.
func (v *survey) reset(servers ...*harness.Server) {
	for _, s := range servers {
		_, err := s.Word("srst")
		harness.Check(v.t, err)
	}
}

// use gives each server a client that has done a little of everything.
func (v *survey) use(servers ...*harness.Server) {
	var clients []*wire.Conn
	v.reset(servers...)
	for i, s := range servers {
		v.connect(s) // This second client sends nothing.
		c, top := v.connect(s), fmt.Sprintf("/app%d", i)
		clients = append(clients, c)
		quota := "/zookeeper/quota" + top
		wiretest.MustDo(v.t, c.Do, wire.Create(top, []byte("data"), wire.Persistent), wire.Create(top+"/lock", nil, wire.Ephemeral),
			wire.Create(quota, nil, wire.Persistent), wire.Create(quota+"/zookeeper_limits", []byte("count=10,bytes=1000"), wire.Persistent),
			wire.Create(quota+"/zookeeper_stats", []byte("count=0,bytes=0"), wire.Persistent),
			wire.GetData(top, true), wire.Create(top+"/gone", nil, wire.Persistent), wire.Exists(top+"/gone", true), wire.Delete(top+"/gone"))
		for range 130 / len(servers) {
			wiretest.MustDo(v.t, c.Do, wire.SetData(top, []byte("more data")))
		}
		wiretest.MustDo(v.t, c.Do, wire.GetData(top, true), wire.GetChildren(top, true), wire.GetChildren("/", true), wire.Req(wire.OpAddWatch, "/elsewhere", 1))
	}
	for _, c := range clients {
		wiretest.MustDo(v.t, c.Do, wire.Req(wire.OpSync, "/"), wire.Exists("/zookeeper", false))
	}
	// Otherwise the last snapshot depends on whether a member joined by SNAP.
	for _, s := range servers {
		if resp, text := fetch(v.t, s, "/snapshot?streaming=false", nil, "ip"); resp.StatusCode != http.StatusOK {
			v.t.Fatalf("snapshot: %d %s", resp.StatusCode, text)
		}
	}
}

type response struct {
	StatusCode int
	Header     http.Header
}

func fetch(t *testing.T, s *harness.Server, path string, body []byte, authorization string) (response, []byte) {
	t.Helper()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequest(method, "http://"+s.AdminAddr+"/commands"+path, bytes.NewReader(body))
	harness.Check(t, err)
	req.Close = true
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	resp, err := (&http.Client{Timeout: harness.Patience}).Do(req)
	harness.Check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	harness.Check(t, err)
	return response{resp.StatusCode, resp.Header}, text
}

// ask puts every question to a server.
func (v *survey) ask(mode string, s *harness.Server) {
	record := func(question, answer string) {
		v.answers[mode+" "+question] = strings.NewReplacer(v.sessions...).Replace(answer)
	}
	run := func(names string) {
		for name := range strings.FieldsSeq(names) {
			resp, text := fetch(v.t, s, "/"+name, nil, "")
			kind, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
			record("/"+name, fmt.Sprintf(`{"status": %d, "type": %q, "body": %s}`, resp.StatusCode, kind, text))
		}
	}
	v.awaitNoWord(s)
	run(commands)
	for i, word := range strings.Split(words, " ") {
		v.awaitNoWord(s)
		answer, err := s.Word(word)
		harness.Check(v.t, err)
		record(fmt.Sprintf("%s#%d", word[:4], i), answer)
	}
	run(resets)
	if strings.Contains(v.answers[mode+" srvr#0"], "zabkeeper") || mode != "leader" {
		return
	}
	// Apache leaves out the sessions that a learner's ping renews while they are being listed. Two equal listings in a
	// row are whole. They are asked for last, so that the number of tries changes no counter that is compared.
	word := fmt.Sprint("dump#", slices.Index(strings.Split(words, " "), "dump"))
	for before, tries := "", 0; ; tries++ {
		run("dump")
		answer, err := s.Word("dump")
		harness.Check(v.t, err)
		record(word, answer)
		sessions, _, _ := strings.Cut(answer, "Connections dump")
		now := v.answers[mode+" /dump"] + sessions
		if now == before {
			return
		}
		if before = now; tries == 20 {
			v.t.Fatal("Apache's listing of sessions keeps changing")
		}
	}
}

// awaitNoWord waits until the server no longer lists the connections of earlier four-letter words.
// Apache still lists such a connection for a moment after it has closed it.
func (v *survey) awaitNoWord(s *harness.Server) {
	harness.Check(v.t, harness.Poll(func() error {
		if _, text := fetch(v.t, s, "/cons", nil, ""); regexp.MustCompile(`"session_id" : 0\b`).Match(text) {
			return fmt.Errorf("a connection has no session: %s", text)
		}
		return nil
	}))
}

func TestWordsAndCommandsOfAStandaloneServerMatchApaches(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, surveyConfig)
	surveys := map[harness.Kind]*survey{}
	for _, kind := range []harness.Kind{harness.ZabKeeper, harness.Apache39} {
		v := newSurvey(t)
		surveys[kind] = v
		harness.Check(t, s.Start(kind))
		v.use(s)
		v.ask("standalone", s)
		if kind == harness.ZabKeeper {
			harness.Wipe(t, s)
		}
	}
	compare(t, surveys[harness.ZabKeeper], surveys[harness.Apache39])

	// A digest depends on the txns' times, so two servers agree on it only if they replay the same
	// txns. The txns before the snapshot are not replayed.
	before, err := s.Word("hash")
	harness.Check(t, err)
	wiretest.MustDo(t, newSurvey(t).connect(s).Do, slices.Repeat([]wire.Request{wire.SetData("/app0", nil)}, 256)...)
	want, err := s.Word("hash")
	harness.Check(t, err)
	want = strings.TrimPrefix(want, before)
	s.Kill()
	harness.Check(t, s.Start(harness.ZabKeeper))
	if got, err := s.Word("hash"); got != want || want == "" {
		t.Errorf("hash on Apache's data: got %q (%v), want %q", got, err, want)
	}
}

func TestWordsAndCommandsOfAnEnsembleMatchApaches(t *testing.T) {
	t.Parallel()
	e := harness.PrepareEnsemble(t, 3, surveyConfig)
	follower, leader, observer := e[0], e[1], e[2] // Of two voters with no data, the higher id leads.
	for _, s := range e {
		text, err := os.ReadFile(s.ConfigFile)
		harness.Check(t, err)
		text = regexp.MustCompile(`(server\.3=.*):participant`).ReplaceAll(text, []byte("$1:observer"))
		harness.Check(t, os.WriteFile(s.ConfigFile, text, 0o644))
	}
	const readOnly = "=-Dreadonlymode.enabled=true"
	surveys := map[harness.Kind]*survey{}
	for _, kind := range []harness.Kind{harness.ZabKeeper, harness.Apache39} {
		v := newSurvey(t)
		surveys[kind] = v
		harness.Check(t, leader.Launch(kind, "env", "JVMFLAGS"+readOnly, "JAVA_TOOL_OPTIONS"+readOnly))
		harness.Check(t, follower.Launch(kind))
		harness.Check(t, observer.Launch(kind))
		modes := []string{"follower", "leader", "observer"}
		for i, mode := range modes {
			harness.AwaitMode(t, e[i], mode)
		}
		v.use(e...)
		for i, mode := range modes {
			v.ask(mode, e[i])
		}
		follower.Kill()
		harness.AwaitMode(t, leader, "read-only")
		v.reset(leader)
		v.ask("read-only", leader)
		harness.AwaitMode(t, observer, "")
		v.ask("no quorum", observer)
		harness.Wipe(t, e...)
	}
	compare(t, surveys[harness.ZabKeeper], surveys[harness.Apache39])
}

func TestEachRestoresTheOthersSnapshot(t *testing.T) {
	t.Parallel()
	const anyone = "digest any:one"
	servers := []*harness.Server{harness.Serve(t, harness.ZabKeeper, surveyConfig), harness.Serve(t, harness.Apache39, surveyConfig)}
	var backups [2][]byte
	for i, s := range servers {
		wiretest.MustDo(t, newSurvey(t).connect(s).Do, wire.Create(fmt.Sprintf("/from%d", i), nil, wire.Persistent))
		resp, body := fetch(t, s, "/snapshot", nil, anyone)
		got := fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Content-Type"), " ", resp.Header.Get("last_zxid"), " ", resp.Header.Get("snapshot_size"))
		if want := fmt.Sprint("200 application/octet-stream 0x2 ", len(body)); got != want {
			t.Errorf("snapshot %d: got %s, want %s", i, got, want)
		}
		backups[i] = body
	}
	for i, s := range servers {
		if resp, body := fetch(t, s, "/restore", backups[1-i], anyone); resp.StatusCode != http.StatusOK || !bytes.Contains(body, []byte(`"last_zxid" : 2,`)) {
			t.Fatalf("restore %d: %d %s", i, resp.StatusCode, body)
		}
		wiretest.MustDo(t, newSurvey(t).connect(s).Do, wire.GetData(fmt.Sprintf("/from%d", 1-i), false))
	}
	ours := servers[0]
	wiretest.MustDo(t, newSurvey(t).connect(ours).Do, wire.Create("/later", nil, wire.Persistent))
	for _, kind := range []harness.Kind{harness.ZabKeeper, harness.Apache39} {
		ours.Kill()
		harness.Check(t, ours.Start(kind))
		replies, err := newSurvey(t).connect(ours).Do(wire.Exists("/from0", false), wire.Exists("/from1", false), wire.Exists("/later", false))
		harness.Check(t, err)
		if replies[0].Err == wire.OK || replies[1].Err != wire.OK || replies[2].Err != wire.OK {
			t.Errorf("%s on the restored directory: %v", kind, replies)
		}
	}
}
