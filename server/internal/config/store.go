package config

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A MembershipStore durably records the memberships that a reconfig makes.
type MembershipStore interface {
	StoreProposed(*quorum.Membership) error
	Activate(*quorum.Membership) error
}

// MembershipStore returns the place for this server's memberships.
//
// If a variable or a flag gives any of the membership, only dataDir is written, as it is when
// zoo.cfg is read-only. Suppose that zoo.cfg were rewritten and ZABKEEPER_DYNAMIC_CONFIG_FILE
// were set. The next start would find the old dynamic file named, take that for the operator's
// edit, and undo the reconfig. With ZABKEEPER_SERVER_1 it would refuse to start.
func (c *Config) MembershipStore() MembershipStore {
	if c.membershipOutsideFile {
		return dataDirStore{c.MembershipFiles()}
	}
	return c.MembershipFiles()
}

func (l *loader) isMembershipOutsideFile() bool {
	return l.unwritten || l.at("dynamicConfigFile").source.isOurs() ||
		slices.ContainsFunc(l.members, func(e entry) bool { return e.source.isOurs() })
}

type dataDirStore struct{ files MembershipFiles }

func (s dataDirStore) StoreProposed(m *quorum.Membership) error {
	return s.files.keep(s.files.stored.with(s.files.stored.active, m))
}

func (s dataDirStore) Activate(m *quorum.Membership) error {
	next := s.files.stored.with(m, s.files.stored.proposed)
	next.mirrored = false
	return s.files.keep(next)
}
