package gozk

import (
	"fmt"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/gozk/internal/recipe"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestEachItemIsTakenOnceAndInOrder(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		const producers, consumers, rounds = 2, 2, 8
		clients := s.connectLossy(t, producers+consumers)
		var taken [consumers]journal[[2]byte] // An item is its producer and its round.
		s.contend(t, len(clients), rounds, func(i, round int) error {
			if i < producers {
				return recipe.Put(clients[i].Session, "/queue", []byte{byte(i), byte(round)})
			}
			item, err := recipe.Take(clients[i].Session, "/queue")
			if err == nil {
				taken[i-producers].add([2]byte(item))
			}
			return err
		})
		var all [][2]byte
		for i := range taken {
			var next [producers]byte
			for _, item := range taken[i].all() {
				harness.Equal(t, fmt.Sprintf("%v is in order in %v", item, taken[i].all()), item[1] >= next[item[0]], true)
				next[item[0]] = item[1] + 1
				all = append(all, item)
			}
		}
		harness.Equal(t, "distinct items", len(tally(all)), producers*rounds)
		harness.Equal(t, "items left", clients[0].list(t, "/queue"), nil)
	})
}

func TestItemsOutliveTheirProducerAndAWaitingConsumer(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		doomed := s.connect(t)
		waiting := start(func() error { return errOf(recipe.Take(doomed.Session, "/queue")) })
		stillWaiting(t, []client{doomed}, waiting)
		s.kill(doomed)
		items := []string{"first", "second", "third"}
		for _, item := range items {
			producer := s.connect(t)
			harness.Check(t, recipe.Put(producer.Session, "/queue", []byte(item)))
			s.kill(producer)
		}
		doomed.plug()
		refused(t, receive(t, waiting), zk.ErrSessionExpired)
		consumer := s.connect(t)
		s.disrupt()
		for _, want := range items {
			item, err := recipe.Take(consumer.Session, "/queue")
			harness.Check(t, err)
			harness.Equal(t, "item", string(item), want)
		}
	})
}
