package config

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// conformance/security has real mounts. Here the file is written as if zoo.cfg were in one.

const (
	keptPath = "data/" + keptName
	four     = three + "server.4=d:2888:3888\n"
	moved    = "server.1=x:2888:3888\nserver.2=y:2888:3888\nserver.3=z:2888:3888\n"
)

func keep(t *testing.T, active, proposed *quorum.Membership) {
	t.Helper()
	f := load(t).MembershipFiles()
	must(t, f.keep(f.stored.with(active, proposed)))
}

func enterEnsemble(t *testing.T) {
	t.Helper()
	files{"zoo.cfg": minimal + limits + three, "data/myid": "1"}.enter(t)
}

func TestAnEditCountsUntilThereHasBeenAReconfig(t *testing.T) {
	enterEnsemble(t)
	keep(t, membership(t, three, 1), nil)
	files{"zoo.cfg": "# Only the lines count.\n" + three + minimal + limits + "snapCount=9"}.write(t)
	wantStored(t, membership(t, three, 1), nil)

	files{"zoo.cfg": minimal + limits + moved}.write(t)
	wantStored(t, membership(t, moved, 0), nil)
	keep(t, membership(t, moved, 2), membership(t, four, 3))
	files{"zoo.cfg": minimal + limits + three}.write(t)
	wantStored(t, membership(t, moved, 2), membership(t, four, 3))

	// It makes no difference that the two have agreed in between.
	files{"zoo.cfg": minimal + limits + four}.write(t)
	keep(t, membership(t, four, 3), membership(t, four, 3))
	if c := load(t); len(c.Warnings) > 0 {
		t.Errorf("got %q", c.Warnings)
	}
	files{"zoo.cfg": minimal + limits + three}.write(t)
	wantStored(t, membership(t, four, 3), nil)
	_, findings := Review("zoo.cfg", nil, noEnv)
	if f := findings[4]; f.Verdict != "overridden" || f.Note != "by "+keptPath || !strings.Contains(findings[7].Note, "delete this file") {
		t.Errorf("got %v", findings)
	}

	files{"zoo.cfg": minimal}.write(t)
	if !load(t).Standalone {
		t.Error("a zoo.cfg without members is not standalone")
	}
}

func TestTheKeptLineHasTheClientPort(t *testing.T) {
	enterEnsemble(t)
	keep(t, membership(t, strings.Replace(three, "\n", ";2182\n", 1), 1), nil)
	if at, err := Locate("zoo.cfg"); at.ClientAddr != "0.0.0.0:2182" || load(t).Client.Addr != at.ClientAddr {
		t.Errorf("got %+v, %v", at, err)
	}
}

func TestAServerOutsideTheKeptMembershipHasItsAddressesAndNoVote(t *testing.T) {
	enterEnsemble(t)
	others := membership(t, strings.Replace(three, "server.1", "server.4", 1), 1)
	keep(t, others, nil)
	wantStored(t, others, nil)
	if own, _ := membership(t, three, 0).Server(1); !reflect.DeepEqual(load(t).Ensemble.Outsider, own) {
		t.Errorf("got %+v", load(t).Ensemble)
	}
}

func TestApachesFilesTakeOverWhenTheyCan(t *testing.T) {
	enterEnsemble(t)
	m := membership(t, four, 0)
	keep(t, m.WithVersion(1), nil)
	f := load(t).MembershipFiles()
	must(t, f.StoreProposed(m.WithVersion(3)))
	wantStored(t, m.WithVersion(1), m.WithVersion(3))
	old, err := os.ReadFile(keptPath)
	must(t, err)

	must(t, f.Activate(m.WithVersion(2)))
	wantStored(t, m.WithVersion(2), m.WithVersion(3))
	files{keptPath: string(old)}.write(t) // As a crash before the last step leaves it.
	wantStored(t, m.WithVersion(2), m.WithVersion(3))
}

func TestAZooCfgThatIsMadeAnewUndoesNoReconfig(t *testing.T) {
	enterEnsemble(t)
	f, m := load(t).MembershipFiles(), membership(t, four, 2)
	must(t, f.Activate(m))
	must(t, f.StoreProposed(membership(t, moved, 3)))

	// Where the dynamic file is still there, it is an edit, and counts as in Apache.
	files{"zoo.cfg": minimal + limits + three}.write(t)
	wantStored(t, membership(t, three, 0), nil)

	for name := range present(t) {
		must(t, os.Remove(name))
	}
	files{"zoo.cfg": minimal + limits + three}.write(t)
	wantStored(t, m, membership(t, moved, 3))
}

func TestADamagedKeptFileStopsTheStart(t *testing.T) {
	enterEnsemble(t)
	text := string(kept{active: membership(t, four+"group.1=1:2:3:4\nweight.1=2", 1)}.text())
	for _, damaged := range []string{"", "\x00\x00", text[:strings.Index(text, "active.version")], strings.Replace(text, "2888", "x", 1)} {
		files{keptPath: damaged}.write(t)
		_, err := Load([]string{"zoo.cfg"}, noEnv)
		wantError(t, err, "or delete it")
	}
}

// A member that restarts alone with edited lines gets the old lines back from its leader.
func TestTakingBackTheKeptLinesIsNoReconfig(t *testing.T) {
	old, edited := membership(t, three, 1), membership(t, four, 0)
	for _, restartsMidway := range []bool{false, true} {
		enterEnsemble(t)
		keep(t, old, nil)
		files{"zoo.cfg": minimal + limits + four}.write(t)
		s := dataDirStore{load(t).MembershipFiles()}
		must(t, s.StoreProposed(old))
		if restartsMidway {
			s = dataDirStore{load(t).MembershipFiles()}
		}
		must(t, s.Activate(old))
		wantStored(t, edited, nil)

		// A reconfig counts even if it leads to the edited lines.
		must(t, s.Activate(edited.WithVersion(2)))
		files{"zoo.cfg": minimal + limits + three}.write(t)
		wantStored(t, edited.WithVersion(2), nil)
	}
}

func TestAReconfigBackToTheLinesBeforeAnEditCounts(t *testing.T) {
	enterEnsemble(t)
	keep(t, membership(t, three, 1), nil)
	files{"zoo.cfg": minimal + limits + four}.write(t)
	s := dataDirStore{load(t).MembershipFiles()}
	must(t, s.Activate(membership(t, four, 2)))
	must(t, s.Activate(membership(t, three, 3)))
	wantStored(t, membership(t, three, 3), nil)
}
