package ensemble

import (
	"bytes"
	"fmt"
	"net"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// When a leader crashes, its own clients cannot know what became of their last writes. An orderly stop
// must leave no such doubt. Without heartbeats, the same goes for the clients of its followers.
func TestWhenALeaderIsStoppedExactlyTheAnsweredWritesHaveHappened(t *testing.T) {
	t.Parallel()
	t.Run("its own client", func(t *testing.T) {
		t.Parallel()
		e := serve(t, 3, 0, "forceSync=yes")
		stopUnderWrites(t, e, e.leader, "leader_stopped")
	})
	t.Run("a follower's client, without heartbeats", func(t *testing.T) {
		t.Parallel()
		e := serve(t, 3, 0, "forceSync=yes", "zabkeeper.heartbeatMs=0")
		stopUnderWrites(t, e, func() *member { return e.followers()[0] }, "leader_closed")
	})
}

// stopUnderWrites stops three leaders in turn, while a client of the member that via chooses writes until it
// loses its connection. Each next leader must give the cause.
func stopUnderWrites(t *testing.T, e ensemble, via func() *member, cause string) {
	for round := range 3 {
		leader := e.leader()
		c := via().connect()
		root := fmt.Sprint("/round-", round)
		c.OK(node(root))
		batch := make([]wire.Request, 50)
		for i := range batch {
			batch[i] = wire.Create(root+"/", nil, wire.Sequential)
		}
		flowing, answered := make(chan struct{}), make(chan int)
		go func() {
			total := 0
			for err := error(nil); err == nil && total < 1_000_000; {
				var replies []wire.Reply
				replies, err = c.Do(batch...)
				if total == 0 {
					close(flowing)
				}
				total += len(replies)
			}
			answered <- total
		}()
		<-flowing
		leader.stop()
		total := <-answered
		e.leader().awaitLogged(`"role":"leader"`, `"cause":"`+cause+`"`)
		leader.start()
		stat := e.leader().connect().OK(exists(root)).Stat
		harness.Equal(t, "the writes that have happened", int(stat.NumChildren), total)
	}
}

func TestAWarningThatRepeatsDoesNotKeepAnElectionOutOfTheLog(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0)
	leader, follower := e.leader(), e.followers()[0]
	for range 100 {
		conn, err := net.Dial("tcp", loopback(follower.election))
		harness.Check(t, err)
		_, err = conn.Write(bytes.Repeat([]byte{0xee}, 8)) // No hello has this version.
		harness.Check(t, err)
		_, _ = conn.Read(make([]byte, 1))
		conn.Close()
	}
	leader.stop()
	follower.awaitLogged(`"message":"serving"`, `"cause":"leader_stopped"`)
	if n := len(follower.logged(`"message":"closing a connection"`)); n < 5 || n > 65 {
		t.Errorf("%d of the warnings are logged", n)
	}
}
