package gozk

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/gozk/internal/recipe"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestNamesAreUniqueAndRise(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		const rounds = 8
		clients := s.connectLossy(t, 4)
		var names journal[string]
		draw := func(c client) error {
			earlier := slices.Max(append(names.all(), ""))
			name, err := recipe.UniqueName(c.Session, "/names")
			if err != nil {
				return err
			}
			if name <= earlier {
				return fmt.Errorf("got %s after %s", name, earlier)
			}
			names.add(name)
			return nil
		}
		s.contend(t, len(clients), rounds, func(c, _ int) error { return draw(clients[c]) })

		// A number is not given out again, even after the directory has been emptied and the
		// servers disrupted.
		for _, c := range clients {
			s.kill(c)
		}
		clients[0].plug()
		refused(t, draw(clients[0]), zk.ErrSessionExpired)
		fresh := s.connect(t)
		fresh.awaitChildren(t, "/names", 0)
		s.disrupt()
		harness.Check(t, draw(fresh))
		harness.Equal(t, "distinct names", len(slices.Compact(slices.Sorted(slices.Values(names.all())))), len(clients)*rounds+1)
	})
}
