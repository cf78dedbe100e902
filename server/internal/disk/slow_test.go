package disk

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

func TestEverySlowSyncIsToldOfWithoutAFlood(t *testing.T) {
	files, stats, host := memfs.New(), &metrics.Stats{}, &clock{time.Minute}
	d, _ := loaded(t, files, stats, host)
	var log strings.Builder
	d.options.Log = zerolog.New(&log)
	var zxid proto.Zxid
	write := func(took time.Duration) {
		files.SetHook(func(op, _ string) error {
			if op == "sync" {
				host.now, took = host.now+took, 0
			}
			return nil
		})
		zxid++
		d.Append(txnAt(zxid))
		d.Sync(1)
		if err := d.Work(); err != nil {
			t.Fatal(err)
		}
	}
	write(300 * time.Millisecond) // This is the sync that begins the log.
	for range 20 {
		write(210 * time.Millisecond)
		write(time.Millisecond)
	}
	write(900 * time.Millisecond)
	host.now += warningInterval
	d.WarnOfSlowSyncs()
	d.WarnOfSlowSyncs()
	got := fmt.Sprint(regexp.MustCompile(`"took_ms":\d+,"slow_syncs":\d+`).FindAllString(log.String(), -1))
	if want := `["took_ms":300,"slow_syncs":1 "took_ms":900,"slow_syncs":21]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if n := stats.SlowFsyncs.Load(); n != 0 {
		t.Errorf("Apache's count has %d syncs that are below its threshold", n)
	}

	times, worst, slow := stats.Syncs.Recent(host.now + 14*time.Minute)
	if times.Count != 42 || worst.Took != 900*time.Millisecond || len(slow) != 8 || slow[7] != worst {
		t.Errorf("got %d syncs, the worst %v and the slow ones %v", times.Count, worst, slow)
	}
	if times, _, slow = stats.Syncs.Recent(host.now + time.Hour); times.Count != 0 || len(slow) != 8 {
		t.Errorf("after an hour %d syncs are recent, and %d slow ones are remembered", times.Count, len(slow))
	}
}
