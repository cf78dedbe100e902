package page

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/server/internal/admin"
)

func TestThePageCanBeOpenedWhileTheDataIsLoaded(t *testing.T) {
	routes := WhileLoading(admin.Recovering)
	for _, c := range []struct {
		method, path string
		status       int
		body         string
	}{
		{http.MethodGet, "/", http.StatusServiceUnavailable, "page/main.js"},
		{http.MethodGet, "/page/main.js", http.StatusOK, "import"},
		{http.MethodGet, "/page/status", http.StatusServiceUnavailable, `{"refusal":"loading the data"}`},
		{http.MethodPost, "/page/znode", http.StatusServiceUnavailable, `{"refusal":"loading the data"}`},
		{http.MethodGet, "/healthz", http.StatusOK, "ok"},
		{http.MethodGet, "/commands/ruok", http.StatusServiceUnavailable, "loading the data"},
	} {
		w := httptest.NewRecorder()
		routes(w, httptest.NewRequest(c.method, c.path, nil))
		if w.Code != c.status || !strings.Contains(w.Body.String(), c.body) {
			t.Errorf("%s: %d %.100s", c.path, w.Code, w.Body)
		}
	}
}
