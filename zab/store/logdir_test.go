package store

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// withLogsApart leaves a member that has txns after its newest snapshot.
func withLogsApart(t *testing.T) (*memfs.Disk, Options) {
	t.Helper()
	d, o := memfs.New(), layouts()["two directories"]
	s := mustStart(t, d, o, nil)
	must(t, s.SetAcceptedEpoch(1), s.SetCurrentEpoch(1), commit(s, span(1, 1, 2)), s.Roll(), publish(s, span(1, 1, 2)),
		commit(s, span(1, 3, 4)))
	return d.Crash(rand.New(rand.NewPCG(1, 1))), o
}

func TestASnapshotIsNotServedWithoutItsLogDirectory(t *testing.T) {
	for name, logDir := range map[string]string{"it is empty": "/unmounted", "its setting is gone": ""} {
		t.Run(name, func(t *testing.T) {
			d, right := withLogsApart(t)
			wrong := right
			wrong.LogDir = logDir
			for range 2 { // A refusal must not destroy its own evidence.
				d = d.Kill()
				_, st, err := startMember(d, wrong)
				if !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "correct dataLogDir") {
					t.Fatalf("it recovers %+v, %v", st, err)
				}
			}
			mustStart(t, d.Kill(), right, span(1, 1, 4))

			must(t, d.Remove(dir+"zabkeeper.logdir"))
			mustStart(t, d.Kill(), wrong, span(1, 1, 2))
		})
	}
}

func TestALogDirectoryMayHaveNoLogAfterALeadersSnapshot(t *testing.T) {
	d, o := withLogsApart(t)
	must(t, (&life{store: mustStart(t, d, o, span(1, 1, 4))}).install(span(1, 1, 6)))
	mustStart(t, d.Kill(), o, span(1, 1, 6))
}

// The manual's restore copies a whole version-2, checkpoint and all, into dataDir.
func TestACheckpointBesideTheSnapshotsDoesNotPassForTheLogDirectory(t *testing.T) {
	d, apart := memfs.New(), layouts()["two directories"]
	together := apart
	together.LogDir = ""
	must(t, mustStart(t, d, together, nil).Close())
	s := mustStart(t, d, apart, nil)
	must(t, commit(s, span(1, 1, 2)), s.Close())
	if _, st, err := startMember(d, together); !errors.Is(err, ErrCorrupt) {
		t.Fatalf("it recovers %+v, %v", st, err)
	}
}
