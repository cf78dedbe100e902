package ensemble

import (
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// When a leader crashes, its clients cannot know what became of their last writes. An orderly stop
// must leave no such doubt.
func TestWhenALeaderIsStoppedExactlyTheAnsweredWritesHaveHappened(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, "forceSync=yes")
	for round := range 3 {
		leader := e.leader()
		c := e.followers()[0].connect()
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
		leader.awaitLogged("leading no more", `"uncommitted":0`)
		leader.start()
		stat := e.leader().connect().OK(exists(root)).Stat
		harness.Equal(t, "the writes that have happened", int(stat.NumChildren), total)
	}
}
