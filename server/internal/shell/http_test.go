package shell

import (
	"net/http"
	"testing"
)

func TestHostIsCheckedWithoutAFile(t *testing.T) {
	for _, file := range []string{"", "zoo.cfg"} {
		s := startLocal(t, file)
		for host, local := range map[string]bool{
			"localhost": true, "LocalHost:80": true, "127.0.0.1:80": true, "[::1]:80": true,
			"example.test": false, "localhost.example.test:80": false, "127.0.0.1.example.test": false,
		} {
			for _, url := range []string{s.AdminAddr() + "/commands/ruok", s.metrics.addr.String() + "/metrics"} {
				req, _ := http.NewRequest(http.MethodGet, "http://"+url, nil)
				req.Host, req.Close = host, true
				resp, err := http.DefaultClient.Do(req)
				if err != nil {
					t.Fatal(err)
				}
				_ = resp.Body.Close()
				want := http.StatusOK
				if file == "" && !local {
					want = http.StatusForbidden
				}
				if resp.StatusCode != want {
					t.Errorf("file %q, %s as %s: got %d, want %d", file, url, host, resp.StatusCode, want)
				}
			}
		}
	}
}
