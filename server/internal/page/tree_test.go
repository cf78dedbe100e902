package page

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/server/internal/admin"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/operate"
)

func TestTheTreeBrowserIsNoWayAroundClientCertificates(t *testing.T) {
	for _, c := range []struct {
		plainAddr  string
		clientAuth tls.ClientAuthType
		want       int
	}{
		{"", tls.RequireAndVerifyClientCert, http.StatusForbidden},
		{"", tls.VerifyClientCertIfGiven, http.StatusBadRequest}, // It got as far as the query.
		{"", tls.NoClientCert, http.StatusBadRequest},
		{"127.0.0.1:2181", tls.RequireAndVerifyClientCert, http.StatusBadRequest},
	} {
		mux := http.NewServeMux()
		Mount(mux, &operate.Service{Reporter: &admin.Reporter{Config: &config.Config{
			Admin: config.Admin{TreeBrowser: true}, Client: config.Client{Addr: c.plainAddr},
			Secure: config.Secure{ClientTLS: &config.TLS{ClientAuth: c.clientAuth}},
		}}})
		for _, route := range []string{"/page/znode", "/page/children"} {
			w := httptest.NewRecorder()
			mux.ServeHTTP(w, httptest.NewRequest(http.MethodPost, route, strings.NewReader("no query")))
			if w.Code != c.want {
				t.Errorf("%s with %+v: %d %s", route, c, w.Code, w.Body)
			}
		}
	}
}
