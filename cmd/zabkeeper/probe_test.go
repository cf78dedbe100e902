package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

// probeThrough runs the probe, and calls fault once it writes. It interrupts the probe when that has written
// twice more, unless it has ended by itself. watcher must be a server that outlasts the fault.
func probeThrough(t *testing.T, servers []string, watcher string, fault func(conn *zk.Conn, path string)) outcome {
	t.Helper()
	conn, _, err := zk.Connect([]string{watcher}, time.Minute, zk.WithLogger(quiet{}))
	noError(t, err)
	defer conn.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	var stdout, stderr strings.Builder
	ended := make(chan int, 1)
	go func() {
		ended <- run([]string{"probe", "--interval", "1ms", "-s", strings.Join(servers, ",")}, func(root *cobra.Command) {
			root.SetContext(ctx)
			root.SetOut(&stdout)
			root.SetErr(&stderr)
		})
	}()
	const path = "/zabkeeper-probe-0000000000"
	awaitWrites := func() {
		first := int32(-1)
		for deadline := time.Now().Add(time.Minute); len(ended) == 0; time.Sleep(time.Millisecond) {
			_, _ = conn.Sync("/")
			switch _, stat, err := conn.Get(path); {
			case time.Now().After(deadline):
				t.Fatal("the probe does not write")
			case err != nil:
			case first < 0:
				first = stat.Version
			case stat.Version >= first+2:
				return
			}
		}
	}
	awaitWrites()
	fault(conn, path)
	awaitWrites()
	interrupt()
	status := <-ended
	return outcome{status, stdout.String(), stderr.String()}
}

func TestTheProbeKeepsItsConnectionWhenTheLeaderStops(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 3)
	leader, follower := e.Leader(), e.Servers()[leaderID(e)%3]
	got := probeThrough(t, []string{leader.Addr(), follower.Addr()}, follower.Addr(), func(*zk.Conn, string) { leader.Stop() })
	mentions(t, succeeded(t, got), "one connection to "+follower.Addr(), "The connection stayed open", "new leaders: 1, disconnects: 0", "No write was lost")
}

func TestTheProbeTellsOfALostConnection(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	got := probeThrough(t, []string{s.Addr()}, s.Addr(), func(*zk.Conn, string) { s.CutConnections() })
	failedWith(t, got, statusUnreachable, "did not keep its connection")
	mentions(t, got.stdout, "The connection was lost", "disconnects: 1", "No write was lost")
}

func TestTheProbeTellsOfAWriteThatItDidNotMake(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	got := probeThrough(t, []string{s.Addr()}, s.Addr(), func(conn *zk.Conn, path string) {
		_, err := conn.Set(path, nil, -1)
		noError(t, err)
	})
	failedWith(t, got, statusFailure, "lost or applied twice")
	same(t, strings.Contains(got.stdout, "No write was lost"), false)
}
