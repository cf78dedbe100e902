//go:build apps

package clickhouse

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// serveBucket returns the URL of an S3 bucket with the given number of files. Each holds its own name, a number.
func serveBucket(t *testing.T, files int) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("list-type") {
			w.Header().Set("ETag", `"1"`)
			http.ServeContent(w, r, "", time.Unix(1, 0), strings.NewReader(path.Base(r.URL.Path)))
			return
		}
		var contents string
		for i := range files {
			contents += fmt.Sprintf(`<Contents><Key>%d</Key><Size>3</Size><ETag>"1"</ETag></Contents>`, 100+i)
		}
		fmt.Fprintf(w, "<ListBucketResult>%s</ListBucketResult>", contents)
	}))
	t.Cleanup(s.Close)
	return s.URL + "/bucket"
}

// TestS3Queue has two replicas share out the files of a bucket, so that each file is read once.
func TestS3Queue(t *testing.T) {
	p, bucket := startPair(t, settings{}), serveBucket(t, 30)
	for _, mode := range []string{"unordered", "ordered"} {
		for _, e := range []*engine{p.a, p.b} {
			e.run(t,
				"CREATE TABLE t (x UInt64) ENGINE = ReplicatedMergeTree('/t', '{replica}') ORDER BY x SETTINGS replicated_deduplication_window = 0",
				fmt.Sprintf("CREATE TABLE q (x UInt64) ENGINE = S3Queue('%s/*', NOSIGN, CSV) SETTINGS keeper_path = '/q', mode = '%s'", bucket, mode))
		}
		for _, e := range []*engine{p.a, p.b} {
			e.run(t, "CREATE MATERIALIZED VIEW v TO t AS SELECT x FROM q")
		}
		p.a.await(t, "SELECT uniqExact(x) FROM t", "30")
		for _, e := range []*engine{p.a, p.b} {
			e.run(t, "DROP TABLE v SYNC", "DROP TABLE q SYNC")
		}
		p.a.run(t, "SYSTEM SYNC REPLICA t")
		p.a.want(t, "SELECT count(), min(x), max(x) FROM t", "30\t100\t129")
		for _, e := range []*engine{p.a, p.b} {
			e.run(t, "DROP TABLE t SYNC")
		}
		p.wantUsed(t, use{wire.OpGetData, wire.OpMultiRead}, use{wire.OpRemoveRecursive, wire.OpMulti})
	}
	p.finish(t, "/q")
}
