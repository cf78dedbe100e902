package shell

import (
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startLocal starts a server as if from the named file, on free ports.
func startLocal(t *testing.T, file string) *Server {
	c := must(config.LoadEmbedded([]string{"-Dzookeeper.forceSync=no", "-Dzookeeper.preAllocSize=64"}))
	c.File, c.Storage.DataDir, c.Storage.DataLogDir = file, t.TempDir(), t.TempDir()
	c.Client.Addr, c.Admin.Addr, c.Metrics.Addr = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	s := must(Start(c, zerolog.Nop(), false))
	t.Cleanup(func() { _ = s.Stop() })
	return s
}

// fill makes n watched ephemerals, and returns a function that deletes them.
func fill(t *testing.T, s *Server, n int) (empty func()) {
	c, _, err := zk.Connect([]string{s.Addr()}, 30*time.Second, zk.WithLogInfo(false))
	t.Cleanup(must(c, err).Close)
	var creates, deletes []any
	for i := range n {
		path := fmt.Sprintf("/zookeeper/e%d", i)
		creates = append(creates, &zk.CreateRequest{Path: path, Flags: zk.FlagEphemeral, Acl: zk.WorldACL(zk.PermAll)})
		deletes = append(deletes, &zk.DeleteRequest{Path: path, Version: -1})
	}
	must(c.Multi(creates...))
	for _, create := range creates {
		_, _, _, err := c.GetW(create.(*zk.CreateRequest).Path)
		must(0, err)
	}
	return func() { must(c.Multi(deletes...)) }
}

// A write needs the tree's lock and the watch table's, so it shows that neither
// is held. That the listing then ends shows how little was taken under them.
func TestListingsLetWritesThrough(t *testing.T) {
	const items, part = 1000, 256
	s := startLocal(t, "")
	for name, list := range map[string]iter.Seq2[proto.SessionID, string]{"watches": s.replica.Frontend().Watches, "ephemerals": s.replica.Inspector().Ephemerals} {
		empty, whole, cut := fill(t, s, items), map[string]int{}, 0
		for _, path := range list {
			whole[path]++
		}
		for range list {
			if cut++; cut == 1 {
				empty()
			}
		}
		if len(whole) != items || cut != part {
			t.Errorf("%s: %d in all, and %d once they are deleted; want %d and %d", name, len(whole), cut, items, part)
		}
	}
}

func TestScrapesNeedNoReplicaAndDoNotGrow(t *testing.T) {
	s := startLocal(t, "")
	scrape := func(znodes int) (allocated uint64) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		conn := must(net.Dial("tcp", s.Addr()))
		defer conn.Close()
		must(0, conn.SetDeadline(time.Now().Add(30*time.Second)))
		must(io.WriteString(conn, "mntr"))
		mntr := string(must(io.ReadAll(conn)))
		resp, err := (&http.Client{Timeout: 30 * time.Second}).Get("http://" + s.metrics.addr.String() + "/metrics")
		must(0, err)
		defer resp.Body.Close()
		metrics := string(must(io.ReadAll(resp.Body)))
		if !strings.Contains(mntr, fmt.Sprintf("zk_znode_count\t%d\n", znodes)) || !strings.Contains(metrics, fmt.Sprintf("\nznode_count %d\n", znodes)) {
			t.Errorf("want %d znodes in\n%s%s", znodes, mntr, metrics)
		}
		runtime.ReadMemStats(&after)
		return after.Mallocs - before.Mallocs
	}
	fill(t, s, 1)()
	small := scrape(5)

	const items = 2000
	fill(t, s, items)
	stuck, resume := make(chan struct{}), make(chan struct{})
	defer close(resume)
	s.inbox.post(func() { close(stuck); <-resume })
	<-stuck
	if large := scrape(5 + items); large > small+items/2 {
		t.Errorf("scrapes make %d allocations, and %d with %d more znodes and watches", small, large, items)
	}
}
