package history

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

func TestAStrangerStandsStillForAnAdministratorAndEndsWithItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		var turns Turns
		take := func(ctx context.Context, administrator bool) (read func() error, end func(), err error) {
			turn := &Turn{FS: w.disk, Applied: func() int64 { return 0 }, Progress: func(control.Progress) {}}
			end, err = turns.Take(ctx, turn, administrator)
			return func() error { _, err := vfs.ReadFile(turn, filesDir+"/snapshot.0", 10); return err }, end, err
		}
		ctx, hangUp := context.WithCancel(t.Context())
		strangerReads, _, err := take(ctx, false)
		w.check(err)
		second, first := make(chan error, 1), make(chan error, 1)
		go func() { _, _, err := take(ctx, false); second <- err }()

		administratorReads, end, err := take(t.Context(), true)
		w.check(err)
		go func() { first <- strangerReads() }()
		w.check(administratorReads())
		if synctest.Wait(); len(first)+len(second) > 0 {
			t.Fatal("a stranger has gone ahead")
		}
		end()
		w.check(<-first)

		hangUp()
		if waiting, reading := <-second, strangerReads(); !errors.Is(waiting, context.Canceled) || !errors.Is(reading, context.Canceled) {
			t.Errorf("after a hang-up: %v, and %v", waiting, reading)
		}
	})
}
