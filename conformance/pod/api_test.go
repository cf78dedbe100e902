//go:build conformance

package pod

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

type configMap struct {
	Immutable bool
	Data      map[string]string
}

// An apiServer stands in for that of Kubernetes. It has one ConfigMap, which can be patched.
type apiServer struct {
	*httptest.Server
	mu     sync.Mutex
	stored configMap
	fault  fault
}

type fault int

const (
	noFault fault = iota
	forbidden
	answerLost
)

func (a *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var patch configMap
	switch {
	case a.fault == forbidden || r.Header.Get("Authorization") != "Bearer the-token" ||
		r.Method != http.MethodPatch || r.URL.Path != "/api/v1/namespaces/space/configmaps/zk-first-start":
		http.Error(w, `{"message": "the account cannot patch that"}`, http.StatusForbidden)
	case json.NewDecoder(r.Body).Decode(&patch) != nil:
		w.WriteHeader(http.StatusBadRequest)
	case a.stored.Immutable && !maps.Equal(patch.Data, a.stored.Data):
		http.Error(w, `{"message": "data: Forbidden: field is immutable"}`, http.StatusUnprocessableEntity)
	default:
		if a.stored = patch; a.fault == answerLost {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}
}

func (a *apiServer) fail(f fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fault = f
}

// install makes the set a new release, whose ConfigMap is empty. It leaves the volumes as they are.
func (s *set) install() {
	s.api = &apiServer{}
	s.api.Server = httptest.NewUnstartedServer(s.api)
	s.api.Config.ErrorLog = log.New(io.Discard, "", 0) // One test has the wrong CA.
	s.api.StartTLS()
	s.t.Cleanup(s.api.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.api.Certificate().Raw})
	s.mount("kubernetes", map[string]string{"token": "the-token", "namespace": "space", "ca.crt": string(ca)})
}

// register runs a voter's init container.
func (s *set) register(id int, wait string) (string, error) {
	host, port, err := net.SplitHostPort(s.api.Listener.Addr().String())
	harness.Check(s.t, err)
	var out strings.Builder
	cmd := s.command(fmt.Sprint("POD_NAME=zk-", id), "pod", "register", "--config-map=zk-first-start", "--first-pod=zk-1",
		"--credentials="+s.path("kubernetes"), "--wait="+wait, s.volume(id))
	cmd.Env = append(cmd.Env, "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	cmd.Stdout, cmd.Stderr = &out, &out
	err = harness.RunTied(cmd)
	return out.String(), err
}
