package config

import (
	"os"
	"path/filepath"
	"reflect"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

func membership(t *testing.T, text string, version proto.Zxid) *quorum.Membership {
	t.Helper()
	m, err := quorum.Parse(text)
	must(t, err)
	return m.WithVersion(version)
}

// present returns the files in the working directory.
func present(t *testing.T) files {
	t.Helper()
	names, err := filepath.Glob("zoo.cfg*")
	must(t, err)
	f := files{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		must(t, err)
		f[name] = string(text)
	}
	return f
}

func wantStored(t *testing.T, active, proposed *quorum.Membership) {
	t.Helper()
	if c := load(t); !reflect.DeepEqual(c.Membership, active) || !reflect.DeepEqual(c.Proposed, proposed) {
		t.Errorf("stored: %q and %q\nwant: %q and %q", c.Membership, c.Proposed, active, proposed)
	}
}

func TestTheFilesBesideZooCfgGetItsOwner(t *testing.T) {
	enterEnsemble(t)
	uid, gid := os.Geteuid(), os.Getegid()
	if uid == 0 { // Only root can give a file away.
		uid, gid = 4321, 8765
	}
	must(t, os.Chown("zoo.cfg", uid, gid))
	f := load(t).MembershipFiles()
	must(t, f.Activate(membership(t, three, 1)))
	must(t, f.StoreProposed(membership(t, four, 2)))
	for _, name := range []string{"zoo.cfg", "zoo.cfg.bak", "zoo.cfg.dynamic.1", "zoo.cfg.dynamic.next"} {
		info, err := os.Stat(name)
		must(t, err)
		if owner := info.Sys().(*syscall.Stat_t); int(owner.Uid) != uid || int(owner.Gid) != gid {
			t.Errorf("%s belongs to %d:%d", name, owner.Uid, owner.Gid)
		}
	}
}

func TestActivateWritesApachesFiles(t *testing.T) {
	const (
		head = "# caf\xe9\r\ndataDir : data\r\nclientPortListenBacklog=5\n"
		old  = head + "clientPort=2181\npeerType=participant\nserver.1=a:\\\n  1:2\n" + three + limits + "# end"
		dyn  = "server.10=j:1:2:observer\nserver.1=a:1:2:participant;0.0.0.0:2182\nserver.2=b:1:2:participant"
	)
	dir := files{"zoo.cfg": "\ufeff" + old, "data/myid": "1"}.enter(t)
	must(t, os.Chmod("zoo.cfg", 0o640))
	f, m := load(t).MembershipFiles(), membership(t, dyn, 0x100000000)

	must(t, f.StoreProposed(m))
	if got := present(t)["zoo.cfg.dynamic.next"]; got != dyn+"\nversion=100000000" {
		t.Errorf("proposed: %q", got)
	}
	must(t, f.Activate(m))
	must(t, f.Activate(m.WithVersion(0x10000000a)))
	want := files{
		"zoo.cfg":                   head + limits + "# end\ndynamicConfigFile=" + dir + "/zoo.cfg.dynamic.10000000a\n",
		"zoo.cfg.bak":               "\ufeff" + old,
		"zoo.cfg.dynamic.100000000": dyn,
		"zoo.cfg.dynamic.10000000a": dyn,
	}
	if got := present(t); !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
	for name := range want {
		if info, err := os.Stat(name); err != nil || info.Mode() != 0o640 {
			t.Errorf("%s has not the permissions of zoo.cfg: %v, %v", name, info, err)
		}
	}
	if got := load(t).Client.Addr; got != "0.0.0.0:2182" {
		t.Errorf("clients are on %s", got)
	}
}

func TestActivateInAnAwkwardDirectory(t *testing.T) {
	const name = `é 日\u/zoo.cfg`
	files{name: minimal + limits + three, "data/myid": "1"}.enter(t)
	m := membership(t, three, 5)
	c, err := Load([]string{name}, noEnv)
	must(t, err)
	must(t, c.MembershipFiles().Activate(m))
	c, err = Load([]string{name}, noEnv)
	must(t, err)
	if c.Membership.Version() != 5 || c.Client.Addr != "0.0.0.0:2181" || len(c.Warnings) > 0 {
		t.Errorf("got %+v", c)
	}
}

func TestProposedOutlivesOnlyOlderMemberships(t *testing.T) {
	files{"zoo.cfg": minimal + limits + three, "data/myid": "1"}.enter(t)
	f, m := load(t).MembershipFiles(), membership(t, three+"group.1=1:2:3", 0)
	must(t, f.StoreProposed(m.WithVersion(2)))
	must(t, f.Activate(m.WithVersion(1)))
	wantStored(t, m.WithVersion(1), m.WithVersion(2))

	must(t, f.Activate(m.WithVersion(3)))
	if text, ok := present(t)["zoo.cfg.dynamic.next"]; ok {
		t.Errorf("still proposed: %q", text)
	}

	// This is what a crash just before the deletion leaves.
	must(t, f.StoreProposed(m.WithVersion(3)))
	wantStored(t, m.WithVersion(3), nil)
}

// Each step of Activate is one rename, so stopping it before each in turn gives
// every state that a crash can leave but the last two, which other tests cover.
func TestActivateStoppedAtEachStep(t *testing.T) {
	for _, step := range []string{"zoo.cfg.dynamic.next", "zoo.cfg.dynamic.2", "zoo.cfg.bak", "zoo.cfg"} {
		t.Run(step, func(t *testing.T) {
			files{"zoo.cfg": minimal + limits + three, "data/myid": "1"}.enter(t)
			c := load(t)
			f, next := c.MembershipFiles(), membership(t, three+"server.4=d:1:2", 2)
			must(t, f.StoreProposed(next.WithVersion(1)))

			files{step + ".tmp/obstacle": ""}.write(t)
			wantError(t, f.Activate(next), step+".tmp")
			must(t, os.RemoveAll(step+".tmp"))
			files{step + ".tmp": "server.1=half a li"}.write(t)
			wantStored(t, c.Membership, next.WithVersion(1))

			must(t, f.Activate(next))
			wantStored(t, next, nil)
		})
	}
}
