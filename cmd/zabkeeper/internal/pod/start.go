package pod

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/acl"
	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file decides what a pod's server starts with.
//
// The server lines that follow from the wanted size are only a way to find the others. They never make a quorum: a pod
// that has a membership goes by that, and one without data runs with db.autocreate=false, and so has no vote.

const (
	superDigestVariable = "ZABKEEPER_DIGEST_AUTHENTICATION_PROVIDER_SUPER_DIGEST"
	// votersName is in the data directory. It has the number of voters for as long as no membership is stored.
	votersName = "zabkeeper.voters"
)

// Options are what a pod's template says.
type Options struct {
	Layout
	Secrets
	Name     string // The pod's, which ends in its ordinal.
	Observer bool
	SizeFile string
	TLSOnly  bool
	Args     []string // As for `zabkeeper serve`.
}

// A Pod starts a server with Load, and then looks after it with Attend.
type Pod struct {
	Options
	log        zerolog.Logger
	index      int
	self       quorum.Server
	ownAdmin   string // The administrator's password if no file has one. The pod needs one to join.
	passwords  atomic.Pointer[config.Passwords]
	size       Size
	config     *config.Config
	awaitsAll  bool              // It is the first pod, and has never had data or a membership.
	mayBegin   bool              // No pod has either and there is a permit, so the next Load begins an ensemble.
	complaints map[string]string // What was last logged about each subject.
}

// New checks the options.
func New(o Options, log zerolog.Logger) (*Pod, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	set := o.set(o.Observer)
	ordinal, err := strconv.ParseUint(o.Name[strings.LastIndex(o.Name, "-")+1:], 10, 31)
	index := int(ordinal) - set.FirstOrdinal
	if err != nil || index < 0 {
		return nil, fmt.Errorf("the pod's name %q does not end in an ordinal of at least %d; set POD_NAME to metadata.name", o.Name, set.FirstOrdinal)
	}
	reach := Size{Replicas: index + 1}
	if o.Observer {
		reach = Size{Replicas: 1, Observers: index + 1}
	}
	if err := o.holds(reach); err != nil {
		return nil, err
	}
	return &Pod{Options: o, log: log, index: index, self: set.server(index), ownAdmin: rand.Text(), complaints: map[string]string{}}, nil
}

// Load prepares the volume, and returns the server's configuration.
func (p *Pod) Load() (*config.Config, error) {
	preview, err := config.LoadPreview(p.Args, os.Getenv)
	if err != nil {
		return nil, err
	}
	if preview.HasSuperDigest {
		return nil, errors.New("a pod needs the administrator's password itself: give --admin-password-file in place of the superDigest")
	}
	passwords, err := p.read(p.ownAdmin)
	if err != nil {
		return nil, err
	}
	p.passwords.Store(&passwords)
	if p.size, err = p.readSize(p.SizeFile); err != nil {
		return nil, err
	}
	if err := p.claim(preview.Storage.DataDir); err != nil {
		return nil, err
	}
	lines, begins, err := p.lines(preview)
	if err != nil {
		return nil, err
	}
	args := []string{"--standalone-enabled=false", "--db-autocreate=" + strconv.FormatBool(begins)}
	for _, s := range lines {
		args = append(args, strings.Replace(s.String(), "server.", "--server-", 1))
	}
	getenv := func(name string) string {
		if name == superDigestVariable {
			return acl.Digest("super:"+p.passwords.Load().Super, preview.DigestAlg)
		}
		return os.Getenv(name)
	}
	p.config, err = config.LoadWithPasswords(append(args, p.Args...), getenv, func() config.Passwords { return *p.passwords.Load() })
	if err != nil {
		return nil, err
	}
	if p.TLSOnly {
		if p.config.Secure.ClientAddr == "" {
			return nil, errors.New("--tls-only needs secureClientPort")
		}
		p.config.Client.Addr, p.config.Client.Closed = "", true
	}
	return p.config, nil
}

// claim writes myid, or checks that the volume is this pod's.
func (p *Pod) claim(dataDir string) error {
	name, id := filepath.Join(dataDir, "myid"), fmt.Sprint(p.self.ID)
	text, err := os.ReadFile(name)
	switch found := strings.TrimSpace(string(text)); {
	case errors.Is(err, fs.ErrNotExist):
		if err := os.MkdirAll(dataDir, 0o777); err != nil {
			return err
		}
		return vfs.Replacement{Path: name, Temp: name + ".tmp"}.WriteBytes(vfs.OS(), []byte(id+"\n"))
	case err == nil && found != id:
		return fmt.Errorf("%s holds %.20q, and the pod %s has the id %s: the volume is another pod's, or the first id is wrong", name, found, p.Name, id)
	}
	return err
}

// lines returns the server lines to start with, and whether an empty directory is a new ensemble.
func (p *Pod) lines(preview config.Preview) (lines []quorum.Server, begins bool, err error) {
	p.awaitsAll = false
	wanted := slices.Concat(p.Voters.first(p.size.Replicas), p.Observers.first(p.size.Observers))
	switch {
	case preview.HasMembership:
		return nil, false, nil
	case !preview.ReconfigEnabled:
		found, err := hasData(preview.Storage.DataDir, preview.Storage.DataLogDir)
		if err != nil && !found {
			return nil, false, err
		} else if !found {
			p.log.Warn().Msg("this pod has no data, and waits for a leader; with reconfigEnabled=false no pod begins a new ensemble")
		}
		return p.withSelf(wanted), false, keepVoters(preview.Storage.DataDir, p.size.Replicas, found)
	}
	// The decision to begin is stored before any data, as a membership of this pod alone that no leader has given a version.
	var alone *quorum.Membership
	if p.mayBegin {
		if alone, err = quorum.Parse(p.self.String()); err != nil {
			return nil, false, err
		}
	}
	kept, err := config.PinMembership(preview.Storage.DataDir, alone)
	if err != nil {
		return nil, false, err
	}
	if kept != nil {
		isAlone := slices.Equal(kept.Voters(), []quorum.ServerID{p.self.ID})
		err := remove(preview.Storage.DataDir, requestName, permitName, votersName)
		return p.withSelf(kept.Servers()), isAlone && kept.Version() == 0, err
	}
	if found, err := hasData(preview.Storage.DataDir, preview.Storage.DataLogDir); err != nil || found {
		if err == nil {
			err = keepVoters(preview.Storage.DataDir, p.size.Replicas, true)
		}
		return p.withSelf(p.Voters.first(p.size.Replicas)), false, err
	}
	p.awaitsAll = p.index == 0 && !p.Observer && preview.Storage.CreateDB
	switch {
	case p.awaitsAll:
		_, err = request(preview.Storage.DataDir)
	case preview.Storage.CreateDB:
		p.log.Info().Msg("this pod has no data, and waits for a leader; if no pod has data, the first pod's log says how to go on")
	default:
		p.log.Warn().Msg("this pod has no data, and with db.autocreate=false it begins no new ensemble")
	}
	return p.withSelf(wanted), false, err
}

// keepVoters is for a pod whose votes go by the wanted size, and not by a stored membership. It refuses to use data with
// another number of voters than before, since a majority of the new number need not overlap one of the old.
func keepVoters(dataDir string, voters int, hasData bool) error {
	name, wanted := filepath.Join(dataDir, votersName), strconv.Itoa(voters)
	text, err := os.ReadFile(name)
	switch before := strings.TrimSpace(string(text)); {
	case errors.Is(err, fs.ErrNotExist), err == nil && before != wanted && !hasData:
		return vfs.Replacement{Path: name, Temp: name + ".tmp"}.WriteBytes(vfs.OS(), []byte(wanted+"\n"))
	case err == nil && before != wanted:
		return fmt.Errorf("this pod's data is from an ensemble of %.20s voters, and to start with %d without a reconfig could lose writes. "+
			"Set replicaCount back, and scale once every pod has run with reconfigEnabled=true. "+
			"If the ensemble has been resized by other means, delete %s", before, voters, name)
	}
	return err
}

// remove deletes those of the files that exist.
func remove(dir string, names ...string) error {
	for _, name := range names {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// withSelf adds this pod's line if it is missing, so that the server knows where to listen. That line has no vote.
func (p *Pod) withSelf(lines []quorum.Server) []quorum.Server {
	if slices.ContainsFunc(lines, func(s quorum.Server) bool { return s.ID == p.self.ID }) {
		return lines
	}
	self := p.self
	self.Observer = true
	return append(slices.Clip(lines), self)
}

// hasData reports whether the volumes have a log or a snapshot anywhere, which includes a quarantine.
func hasData(dirs ...string) (found bool, err error) {
	for _, dir := range dirs {
		err = errors.Join(err, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
			switch {
			case errors.Is(err, fs.ErrNotExist):
				return nil
			case err != nil:
				return fmt.Errorf("%s: %w", dir, err)
			case name == "lost+found": // Only root may read it.
				return fs.SkipDir
			}
			found = found || strings.HasPrefix(e.Name(), "log.") || strings.HasPrefix(e.Name(), "snapshot.")
			return nil
		}))
	}
	return found, err
}
