//go:build apps

package kubernetes

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/kube"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// calm is a setting for tests that count elections. With it, a short pause of a busy machine causes none.
const calm = "zabkeeper.heartbeatMs: 250"

// trio is the three voters of a release named zabkeeper, as the manual installs it.
type trio struct {
	*kube.Namespace
	t *testing.T
}

func newTrio(t *testing.T) trio {
	t.Helper()
	return trio{newNamespace(t), t}
}

func (trio) pod(i int) string { return fmt.Sprint("zabkeeper-", i) }

func (e trio) name(i int) string { return e.pod(i) + ".zabkeeper-headless" }

// install installs or upgrades the release, and waits for its pods.
func (e trio) install(values string) {
	e.t.Helper()
	e.Install("zabkeeper", values)
	e.WaitRollout("zabkeeper")
}

// probe returns the status and the text of a page on the admin port, or 0 if the pod does not answer.
func (e trio) probe(i int, path string) (int, string) {
	ip := e.Pod(e.pod(i)).IP()
	if ip == "" {
		return 0, ""
	}
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + net.JoinHostPort(ip, "8080") + path)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// waitAlive waits until a pod's server runs, whether or not it serves.
func (e trio) waitAlive(i int) {
	e.t.Helper()
	e.Wait("the server of "+e.pod(i), func() bool { status, _ := e.probe(i, "/healthz"); return status == http.StatusOK })
}

// waitReplaced waits until a pod that had the given UID has a successor whose server runs.
func (e trio) waitReplaced(i int, uid string) {
	e.t.Helper()
	e.Wait("a new "+e.pod(i), func() bool { pod := e.Pod(e.pod(i)); return pod.Exists() && pod.UID() != uid })
	e.waitAlive(i)
}

func (e trio) wantUnready(i int) {
	e.t.Helper()
	status, text := e.probe(i, "/readyz")
	if status != http.StatusServiceUnavailable || e.Pod(e.pod(i)).Ready() {
		e.t.Fatalf("%s must not be ready, and answers %d %s", e.pod(i), status, text)
	}
}

// leader returns the ordinal of the pod that leads.
func (e trio) leader() (i int) {
	e.t.Helper()
	e.Wait("a leader", func() bool {
		i = (i + 1) % 3
		text, _ := wire.Word(e.Addr(e.pod(i), 2181), "srvr")
		return strings.Contains(text, "Mode: leader")
	})
	return i
}

func (e trio) session(i int) *wiretest.Session {
	e.t.Helper()
	return wiretest.Open(e.t, e.Addr(e.pod(i), 2181))
}

// uids returns what tells the three pods from their successors. No container may have been restarted in them.
func (e trio) uids() (uids [3]string) {
	e.t.Helper()
	for i := range uids {
		pod := e.Pod(e.pod(i))
		harness.Equal(e.t, "the restarts of "+e.pod(i), pod.Restarts(), 0)
		uids[i] = pod.UID()
	}
	return uids
}

// wantSound checks that each pod knows all three as voters, and that `helm test` passes.
func (e trio) wantSound() {
	e.t.Helper()
	for i := range 3 {
		replies := e.session(i).Do(e.t, wire.Req(wire.OpSync, "/"), wire.GetData("/zookeeper/config", false))
		config := string(replies[1].Data)
		harness.Equal(e.t, "the number of voters in "+config, strings.Count(config, ":participant"), 3)
		for other := range 3 {
			harness.WantIn(e.t, config, fmt.Sprintf("server.%d=%s:", other+1, e.Host(e.name(other))))
		}
	}
	e.Helm("test", "zabkeeper")
}
