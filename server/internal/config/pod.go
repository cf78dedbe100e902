package config

import (
	"crypto"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"

	"github.com/zabkeeper/zabkeeper/server/internal/jaas"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file has what a pod needs, which works out its own server lines and gets its passwords as single files.

// A Preview is what the settings say before there are a myid and server lines.
type Preview struct {
	Storage         Storage
	ReconfigEnabled bool
	HasMembership   bool // There are server lines, or a dynamicConfigFile.
	HasSuperDigest  bool
	DigestAlg       crypto.Hash
}

// Preview is the part of Load that does not depend on who the members are.
func (r Reader) Preview(args []string, getenv func(string) string) (Preview, error) {
	l := r.newLoader()
	if err := l.read(args, getenv); err != nil {
		return Preview{}, err
	}
	if l.apply(); len(l.errs) == 0 {
		l.resolveSettings()
	}
	return Preview{
		Storage: l.Storage, ReconfigEnabled: l.Ensemble.ReconfigEnabled, HasMembership: len(l.members) > 0 || l.dynamicFile != "",
		HasSuperDigest: l.Auth.SuperDigest != "", DigestAlg: l.Auth.DigestAlg,
	}, errors.Join(l.errs...)
}

// Passwords are those of DIGEST-MD5. They are added to the sections of the JAAS file, which need not exist.
type Passwords struct {
	Users          map[string]string // Those of clients. If it is not nil, there is a section for clients.
	Super          string            // That of the user super, if there is a section for clients.
	PeerUser, Peer string            // What servers log in to each other with, unless Peer is empty.
}

// WithPasswords returns a Reader that calls passwords for each Load, and so for each reload.
func (r Reader) WithPasswords(passwords func() Passwords) Reader {
	r.passwords = passwords
	return r
}

func (l *loader) addPasswords() {
	if l.passwords == nil {
		return
	}
	p, own := l.passwords(), &l.sasl
	sections := jaas.File{}
	maps.Copy(sections, own.sections)
	own.sections = sections
	add := func(section string, options map[string]string) {
		sections[section] = append(sections[section], jaas.Entry{Module: authPackage + "DigestLoginModule", Options: options})
	}
	for user, password := range p.Users {
		add(own.server, map[string]string{"user_" + user: password})
	}
	if p.Users != nil || len(sections[own.server]) > 0 {
		add(own.server, map[string]string{"user_super": p.Super})
	}
	if p.Peer != "" {
		add(own.quorumServer, map[string]string{"user_" + p.PeerUser: p.Peer})
		add(own.quorumLearner, map[string]string{"username": p.PeerUser, "password": p.Peer})
	}
}

// PinMembership returns the membership that is kept in dataDir, and sees to it that no server lines take its place
// from now on. If none is kept it keeps first, unless that is nil too. The server must not be running.
func PinMembership(dataDir string, first *quorum.Membership) (*quorum.Membership, error) {
	name := filepath.Join(dataDir, keptName)
	k, err := readKept(vfs.OS(), name)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && first == nil:
		return nil, nil
	case missing:
		k = kept{active: first}
	case err != nil:
		return nil, err
	case k.reconfigured && !k.mirrored:
		return k.active, nil
	}
	k.reconfigured, k.mirrored = true, false
	return k.active, vfs.Replacement{Path: name, Temp: name + ".tmp"}.WriteBytes(vfs.OS(), k.text())
}
