package gozk

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/gozk/internal/recipe"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A stuckWorker hangs in its first task until it is woken, and then offers a wrong result.
type stuckWorker struct {
	client
	busy, wake chan struct{}
	ended      <-chan error
}

func startStuckWorker(t *testing.T, c client) *stuckWorker {
	w := &stuckWorker{client: c, busy: make(chan struct{}, 1), wake: make(chan struct{})}
	w.ended = start(func() error {
		return recipe.RunWorker(c.Session, func([]byte) []byte {
			w.busy <- struct{}{}
			select {
			case <-w.wake:
			case <-t.Context().Done():
			}
			return []byte("stale")
		})
	})
	return w
}

func TestEveryTaskIsDoneThoughMasterAndWorkersDie(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		user, masters := s.connect(t), s.connectLossy(t, 2)
		stuck := []*stuckWorker{startStuckWorker(t, s.connect(t)), startStuckWorker(t, s.connect(t))}
		var runs, submitted journal[string]
		for _, c := range s.connectLossy(t, 2) {
			start(func() error {
				return recipe.RunWorker(c.Session, func(input []byte) []byte {
					runs.add(string(input))
					return bytes.ToUpper(input)
				})
			})
		}
		user.awaitChildren(t, "/workers", 4)
		deposed := start(func() error { return recipe.RunMaster(masters[0].Session, "first") })
		user.awaitChildren(t, "/masters", 1)
		start(func() error { return recipe.RunMaster(masters[1].Session, "second") })
		submit := func(batch string) {
			s.contend(t, 2, 4, func(i, round int) error {
				task := fmt.Sprintf("%s-%d-%d", batch, i, round)
				submitted.add(task)
				return recipe.Submit(user.Session, task, []byte(task))
			})
		}
		submit("early")
		receive(t, stuck[0].busy)
		receive(t, stuck[1].busy)

		// One worker dies while there is a master. The other dies, and new tasks arrive, while
		// there is no master.
		s.kill(stuck[0].client)
		user.awaitChildren(t, "/inboxes", 3)
		masters[0].unplug()
		s.kill(stuck[1].client)
		submit("late")
		harness.Equal(t, "tasks wait for a master", len(user.list(t, "/pending")) >= 8, true)
		s.kill(masters[0])

		masters[0].plug()
		refused(t, receive(t, deposed), zk.ErrSessionExpired)
		for _, w := range stuck {
			close(w.wake)
			w.plug()
			refused(t, receive(t, w.ended), zk.ErrSessionExpired)
		}
		for _, task := range submitted.all() {
			result, err := recipe.Result(user.Session, task)
			harness.Check(t, err)
			harness.Equal(t, "result", string(result), string(bytes.ToUpper([]byte(task))))
		}
		harness.Equal(t, "runs on the workers that lived", tally(runs.all()), tally(submitted.all()))
		harness.Equal(t, "pending tasks", user.list(t, "/pending"), nil)
		harness.Equal(t, "inboxes", user.list(t, "/inboxes"), user.list(t, "/workers"))
	})
}
