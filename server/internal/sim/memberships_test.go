package sim

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// A simulated server stores its memberships with the real config.MembershipFiles, so a
// kill, a power cut or a failed sync can strike between any two of its file calls.

const (
	confDir        = "/conf"
	zooCfg         = confDir + "/zoo.cfg"
	nextCfg        = zooCfg + ".dynamic.next"
	keptDir        = "/data"
	dynamicFileKey = "dynamicConfigFile="
)

// A membershipDisk holds zoo.cfg, Apache's dynamic files and zabkeeper.membership. It
// is separate from the disk of the logs, so damage and wipes leave it alone.
type membershipDisk struct {
	disk   *memfs.Disk
	loaded config.Config // What was last read from the disk.
}

// edited reports whether a test has set s.active or s.proposed to something other than what the
// files hold.
func (s *server) edited() bool {
	return s.active != s.conf.loaded.Membership || s.proposed != s.conf.loaded.Proposed
}

// openMemberships runs when a process starts. Servers with an even id cannot replace
// their zoo.cfg, as in a ConfigMap, and so depend on zabkeeper.membership alone.
func (p *process) openMemberships() {
	if p.world.standalone {
		return
	}
	if p.edited() {
		p.installMemberships()
	}
	p.conf.disk.SetPageSize(16)
	p.conf.disk.SetHook(func(op, file string) error {
		if p.id%2 == 0 && op == "create" && path.Dir(file) == confDir {
			return syscall.EROFS
		}
		return p.beforeFileCall(op, file)
	})
	p.memberships = config.NewMembershipFiles(p.conf.disk, &p.conf.loaded)
}

// installMemberships makes the files anew from s.active and s.proposed, as an operator would.
func (s *server) installMemberships() {
	d := memfs.New()
	err := errors.Join(d.Mkdir(confDir), d.Mkdir(keptDir), d.SyncDir("/"))
	write := func(file, text string) {
		err = errors.Join(err, vfs.Replacement{Path: file, Temp: file + ".tmp"}.WriteBytes(d, []byte(text)))
	}
	text, _, _ := strings.Cut(s.active.String(), "version=")
	if version := s.active.Version(); version > 0 {
		dynamic := fmt.Sprintf("%s.dynamic.%x", zooCfg, int64(version))
		write(dynamic, text)
		text = dynamicFileKey + dynamic
	}
	write(zooCfg, text)
	if s.proposed != nil {
		write(nextCfg, s.proposed.String())
	}
	if err != nil {
		s.world.failf("%v: %v", s, err)
	}
	s.conf.disk = d
	s.loadMemberships(d)
}

// crashMemberships runs when a process ends. It applies the crash to the membership files, and
// loads what the next start will read.
func (s *server) crashMemberships(powerCut bool) {
	if s.edited() {
		return // The next start makes the files anew.
	}
	if powerCut {
		s.conf.disk = s.conf.disk.Crash(s.world.random)
	} else {
		s.conf.disk = s.conf.disk.Kill()
	}
	s.loadMemberships(s.conf.disk)
}

// loadMemberships reads zoo.cfg and the dynamic files as Apache would. It then lets the real code
// choose between those and zabkeeper.membership.
func (s *server) loadMemberships(d *memfs.Disk) {
	read := func(file string) string {
		text, err := vfs.ReadFile(d, file, 1<<12)
		if err != nil && (file != nextCfg || !errors.Is(err, fs.ErrNotExist)) {
			s.world.failf("%v would not start: %v", s, err)
		}
		return string(text)
	}
	parse := func(text string) *quorum.Membership {
		m, err := quorum.Parse(text)
		if err != nil || len(m.Voters()) == 0 {
			s.world.failf("%v would not start with the membership %q: %v", s, text, err)
		}
		return m
	}
	c := config.Config{File: zooCfg, ID: s.id}
	c.Storage.DataDir = keptDir
	text := read(zooCfg)
	if dynamic, ok := strings.CutPrefix(strings.TrimSpace(text), dynamicFileKey); ok {
		version, err := strconv.ParseInt(strings.TrimPrefix(path.Ext(dynamic), "."), 16, 64)
		if err != nil {
			s.world.failf("%v would not start: %v", s, err)
		}
		c.Membership = parse(read(dynamic)).WithVersion(proto.Zxid(version))
		if text := read(nextCfg); text != "" {
			if next := parse(text); next.Version() > c.Membership.Version() {
				c.Proposed = next
			}
		}
	} else {
		c.Membership = parse(text)
	}
	if err := config.UseKeptMembership(d, &c); err != nil {
		s.world.failf("%v would not start: %v", s, err)
	}
	s.conf.loaded, s.active, s.proposed = c, c.Membership, c.Proposed
}

// StoreProposed and Activate make a process a disk.Memberships. Each checks that what it has stored
// would survive a power cut.

func (p *process) StoreProposed(m *quorum.Membership) error {
	if err := p.memberships.StoreProposed(m); err != nil || p.halted {
		return err
	}
	p.loadMemberships(p.conf.disk.Crash(p.world.random))
	if m.Version() > p.active.Version() && (p.proposed == nil || p.proposed.String() != m.String()) {
		p.world.failf("%v has stored the proposal %q, but a power cut would leave %q", p, m, p.proposed)
	}
	return nil
}

func (p *process) Activate(m *quorum.Membership) error {
	if err := p.memberships.Activate(m); err != nil || p.halted {
		return err
	}
	p.loadMemberships(p.conf.disk.Crash(p.world.random))
	if p.active.String() != m.String() {
		p.world.failf("%v has activated %q, but a power cut would leave %q", p, m, p.active)
	}
	return nil
}
