//go:build conformance

package maintenance

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A snapshot that Apache sends under load is fuzzy: it mixes states from several moments. Only
// replaying Apache's logs makes it exact.
func TestAFuzzySnapshotIsMadeExactFromTheLogs(t *testing.T) {
	t.Parallel()
	for _, kind := range []harness.Kind{harness.ZabKeeper, harness.Apache39} {
		s := harness.Serve(t, kind, harness.Config{Admin: true})
		zabkeeper(t, "create", "--server", s.Addr, "/app")
		conn := connect(t, s)
		churn(t, conn, 200)
		var enough atomic.Bool
		var load sync.WaitGroup
		load.Go(func() {
			for !enough.Load() && !t.Failed() {
				churn(t, conn, 20)
			}
		})
		snapshot, err := download("http://" + s.AdminAddr + "/commands/snapshot")
		enough.Store(true)
		load.Wait()
		harness.Check(t, err)
		churn(t, conn, 20)
		s.Kill()

		backup := filepath.Join(t.TempDir(), "backup")
		harness.Check(t, os.WriteFile(backup, snapshot, 0o600))
		harness.Equal(t, "the tree", zabkeeper(t, "export", "--from", backup, "--log-dir", s.DataDir, "/"), zabkeeper(t, "export", "--from", s.DataDir, "/"))
	}
}

func download(url string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "ip")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
