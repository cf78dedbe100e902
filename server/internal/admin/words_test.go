package admin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

// The conformance tests compare every answer with Apache's. The tests here cover what differs on
// purpose, and what that comparison does not reach.

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
}

func monitor(t *testing.T, s *servertest.Server, key string) func() string {
	return func() string { return request(t, s, "monitor", "", nil).field(t, key) }
}

func TestAnswersAsProbesReadThem(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin)
	equal(t, "ruok", string(request(t, s, "ruok", "", nil).body), "{\n  \"command\" : \"ruok\",\n  \"error\" : null\n}\n")
	contains(t, string(request(t, s, "", "", nil).body), `<a href="/commands/zabstate">zabstate</a>`)
	equal(t, "an unknown name", request(t, s, `%22:%3Cb%3E%5C`, "", nil).field(t, "error"), `Unknown command: ":<b>\`)
	equal(t, "a POST", request(t, s, "srst", "", []byte{}).status, http.StatusMethodNotAllowed)

	moved := servertest.Start(t, withAdmin, "admin.commandURL=/commands/zk")
	equal(t, "at admin.commandURL", request(t, moved, "zk/isro", "", nil).field(t, "read_only"), "false")
	equal(t, "beside it", request(t, moved, "isro", "", nil).status, http.StatusNotFound)
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin)
	c := connect(t, s)
	create(t, c, 0, "/a-b", "/a.b", `/é "\: x`)
	mntr := word(t, s, "mntr")
	seen := map[string]bool{}
	for line := range strings.Lines(mntr) {
		key, _, _ := strings.Cut(line, "\t")
		if !regexp.MustCompile(`^zk_\w[\w.-]*\t[^\t\n]+\n$`).MatchString(line) || seen[key] {
			t.Errorf("mntr has the line %q", line)
		}
		seen[key] = true
	}
	for _, name := range []string{"a-b", "a.b", "_x00E9__x0020__x0022__x005C__x003A__x0020_x"} {
		eventually(t, name, monitor(t, s, "cnt_"+name+"_write_per_namespace"), "1")
	}

	_, _, _, err := c.GetW(`/é "\: x`)
	check(t, err)
	equal(t, "wchp", request(t, s, "wchp", "", nil).field(t, "path_to_session_ids", `/é "\: x`), fmt.Sprintf("[%d]", c.SessionID()))
}

func TestMembers(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsembleWithObservers(t, 3, 1, withAdmin)
	view := func(s *servertest.Server) func() string {
		return func() string {
			var answer struct {
				Role    string
				Members []struct {
					Role string
					Lag  *int
				}
			}
			check(t, json.Unmarshal(request(t, s, "members", "", nil).body, &answer))
			roles := map[string]int{}
			for _, m := range answer.Members {
				if m.Lag != nil {
					m.Role += strconv.Itoa(*m.Lag)
				}
				roles[m.Role]++
			}
			return fmt.Sprint(answer.Role, " ", roles)
		}
	}
	leader, observer := e.Leader(), e.Servers()[3]
	create(t, connect(t, observer), 0, "/a")
	eventually(t, "on the leader", view(leader), "leader map[follower0:2 leader:1 observer:1]")
	eventually(t, "on the observer", view(observer), "observer map[leader:1 observer:1 unknown:2]")
	contains(t, request(t, leader, "obsr", "", nil).field(t, "observers"), `"requests":2,"sid":4`)
	request(t, leader, "orst", "", nil)
	contains(t, request(t, leader, "obsr", "", nil).field(t, "observers"), `"requests":0,"sid":4`)

	e.CutOff(observer)
	eventually(t, "on the leader", view(leader), "leader map[absent:1 follower0:2 leader:1]")
	eventually(t, "without a quorum", view(observer), "looking map[looking:1 unknown:3]")
	equal(t, "monitor", request(t, observer, "monitor", "", nil).field(t, "error"), "This ZooKeeper instance is not currently serving requests")
	e.Rejoin(observer)
	eventually(t, "outages", monitor(t, observer, "cnt_unavailable_time"), "2")
	eventually(t, "synchronizations", monitor(t, observer, "cnt_observer_sync_time"), "2")
}

func TestALeaderThatServesNoClientsAnswersCommands(t *testing.T) {
	t.Parallel()
	leader := servertest.StartEnsemble(t, 3, withAdmin, "leaderServes=no").Leader()
	eventually(t, "synced_followers", monitor(t, leader, "synced_followers"), "2")
	contains(t, word(t, leader, "srvr"), "not currently serving")
}

func TestLocalSessions(t *testing.T) {
	t.Parallel()
	leader := servertest.StartEnsemble(t, 3, withAdmin, "localSessionsEnabled=true").Leader()
	id := connect(t, leader).SessionID()
	eventually(t, "local_sessions", monitor(t, leader, "local_sessions"), "1")
	contains(t, word(t, leader, "dump"), "Local Session Sets (1)/(1):\n", fmt.Sprintf("\t%#x\nGlobal Session Sets (0)/(0):\n", id))
}

func TestCountersOfRareEvents(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin, "enforceQuota=true", "admin.rateLimiterIntervalInMS=2000000000")
	c := connect(t, s)
	create(t, c, 0, "/q", "/zookeeper/quota/q")
	for _, node := range [][2]string{{"limits", "count=9,bytes=-1=;countHardLimit=1"}, {"stats", ""}} {
		_, err := c.Create("/zookeeper/quota/q/zookeeper_"+node[0], []byte(node[1]), 0, openACL)
		check(t, err)
	}
	if _, err := c.Create("/q/more", nil, 0, openACL); err == nil {
		t.Error("the quota refuses nothing")
	}
	request(t, s, "snapshot?streaming=false", anyone, nil)
	request(t, s, "snapshot", anyone, nil)
	request(t, s, "restore", anyone, []byte("rubbish"))
	s.CutConnections()
	for key, want := range map[string]string{
		"q_quota_exceeded_error_per_namespace": "1", "q_quota_count_limit_per_namespace": "1", "q_quota_bytes_usage_per_namespace": "4",
		"snapshot_rate_limited_count": "1", "restore_error_count": "1", "connection_revalidate_count": "1", "connection_request_count": "2",
	} {
		eventually(t, key, monitor(t, s, key), want)
	}
	equal(t, "last_snapshot", request(t, s, "lsnp", "", nil).field(t, "zxid"), "6")
	eventually(t, "the client's state", c.State, zk.StateHasSession)
	create(t, c, 0, "/after")
	s.Restart()
	equal(t, "startup_txns_loaded", monitor(t, s, "sum_startup_txns_loaded")(), "1")
}
