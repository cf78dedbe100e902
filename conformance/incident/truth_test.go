//go:build conformance

package incident

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// authors describes who has changed a znode, newest first.
func (o operator) authors(path string) (all []string) {
	o.t.Helper()
	for _, c := range asJSON[struct {
		Changes []struct {
			Address   string
			LastKnown bool `json:"last_known"`
		}
	}](o, "history", path).Changes {
		all = append(all, c.Address+map[bool]string{true: " last known"}[c.LastKnown])
	}
	return all
}

func TestAChangeThroughApacheIsNotPutDownToAnEarlierConnection(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered(), harness.ZabKeeper, harness.ZabKeeper, harness.Apache39)
	admin := administratorOf(t, e[0])
	moved, dropped := newHolder(t, e[0]), newHolder(t, e[1], "dropped:x")
	moved.must(wire.Create("/moved", nil, 0))
	moved.conn.Close()
	harness.Await(t, "the end of the connection", func() bool {
		return asJSON[control.SessionList](admin, "sessions", "--match", moved.id).Sessions[0].Client.Disconnected
	})
	moved.resume(e[2]).must(wire.SetData("/moved", nil))
	harness.Eventually(t, "the authors", func() []string { return admin.authors("/moved") }, []string{moved.address + " last known", moved.address})
	harness.WantIn(t, admin.run("history", "/moved"), "("+moved.address+")", "An address in brackets")

	// A member that is killed never tells that its connections have ended.
	awaitRecord(t, e[0], "digest:dropped")
	e[1].Kill()
	harness.Check(t, harness.Poll(func() error {
		conn, _, err := wire.Connect(e[2].Addr, dropped.hello)
		if err == nil {
			defer conn.Close()
			_, err = conn.Do(wire.Create("/dropped", nil, 0))
		}
		return err
	}))
	harness.Check(t, e[0].AwaitServing())
	admin.run("create", "/later") // The member has applied the earlier write by then.
	harness.Equal(t, "the authors", admin.authors("/dropped"), []string{dropped.address + " last known"})
}

func TestHistoryLeavesOutWhatIsTruncatedAndKnowsAnObserversClients(t *testing.T) {
	t.Parallel()
	// Without heartbeats the leader outlasts the cut, however slow the machine is.
	n := harness.PrepareNetwork(t, 3, 1, administered("zabkeeper.heartbeatMs=0", "syncLimit=30"))
	harness.Check(t, n.Start(harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper))
	old, err := n.Leader()
	harness.Check(t, err)
	first := newHolder(t, old)
	first.must(wire.Create("/k", []byte("kept"), 0))
	n.Isolate(old)
	go func() { _, _ = first.conn.Do(wire.SetData("/k", []byte("truncated"))) }() // It gets no answer.
	harness.Await(t, "the write in the old leader's log", func() bool {
		return strings.Contains(strangerTo(t, old).try("data", "dump", old.DataDir).stdout, "setData")
	})
	harness.Equal(t, "the changes on a leader that is cut off", administratorOf(t, old).past("/k").brief(), []string{"create >kept"})

	n.Reset(n.Ensemble, n.Ensemble)
	observer := n.Ensemble[3]
	harness.Await(t, "a new leader", func() bool { return strangerTo(t, observer).try("create", "/led").status == 0 })
	second := newHolder(t, observer)
	second.must(wire.SetData("/k", []byte("later")))
	n.Heal()
	harness.AwaitMode(t, old, "follower")
	for _, s := range n.Ensemble {
		admin := administratorOf(t, s)
		harness.Equal(t, fmt.Sprint("the changes on server ", s.ID), admin.past("/k").brief(), []string{"setData kept>later", "create >kept"})
		harness.Eventually(t, "their authors", func() []string { return admin.authors("/k") }, []string{second.address, first.address})
	}
}

func TestEachWayToSeeAddressesIsAudited(t *testing.T) {
	t.Parallel()
	cfg := administered("audit.enable=true", "4lw.commands.whitelist=srvr")
	cfg.Admin = true
	s := harness.Serve(t, harness.ZabKeeper, cfg)
	for _, o := range []operator{strangerTo(t, s), administratorOf(t, s), administratorOf(t, s)} {
		asJSON[control.Load](o, "top")
		o.run("du")
		o.run("owner", "/")
	}
	credential := strings.TrimPrefix(harness.AdministratorAuth, "digest:")
	for route, body := range map[string]string{"/commands/cons": "", "/page/owner": `{"Path":"/zookeeper","Credentials":["` + credential + `"]}`} {
		request, err := http.NewRequestWithContext(t.Context(), map[bool]string{true: "GET", false: "POST"}[body == ""], "http://"+s.AdminAddr+route, strings.NewReader(body))
		harness.Check(t, err)
		request.Header.Set("Authorization", "digest "+credential)
		response, err := http.DefaultClient.Do(request)
		harness.Check(t, err)
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
	administratorOf(t, s).run("sessions")
	awaitInLog(t, s, "operation=sessionList") // The lines are in order, so the others are there.
	for _, line := range []string{"top\tznode=/", "du\tznode=/", "owner\tznode=/", "owner\tznode=/zookeeper", "connectionList"} {
		harness.Equal(t, "the number of lines for "+line, strings.Count(s.Log(), "operation="+line+"\tresult=success"), 1)
	}
}
