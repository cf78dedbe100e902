package recipe

import (
	"errors"
	"path"

	"github.com/go-zookeeper/zk"
)

// Group membership: a member is an ephemeral znode, so it stays through a lost
// connection and goes with its session. A name belongs to one session at a time.

// Join adds a member to a group, and waits while another session has that name. After a crash, that
// other session is often the program's own previous session.
func Join(s *Session, group, name string) error {
	if err := s.ensure(group); err != nil {
		return err
	}
	member := path.Join(group, name)
	for {
		err := s.Retry(func() error { return s.create(member, nil, zk.FlagEphemeral) })
		if !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
		// The znode may be ours, created by a request whose reply was lost.
		if ours, err := s.owns(member); ours || err != nil {
			return err
		}
		if err := s.awaitChange(member); err != nil {
			return err
		}
	}
}

// Leave takes the session's member out of a group.
func Leave(s *Session, group, name string) error {
	// Simply repeating the delete could remove the znode of the next session that takes the name.
	return s.once(deletion(path.Join(group, name)))
}

// FollowGroup calls see with the sorted members, now and after changes, until
// the session ends.
func FollowGroup(s *Session, group string, see func(members []string)) error {
	if err := s.ensure(group); err != nil {
		return err
	}
	for {
		members, changed, err := s.watchChildren(group)
		if err != nil {
			return err
		}
		see(members)
		if err := s.await(changed); err != nil {
			return err
		}
	}
}

func (s *Session) owns(znode string) (ours bool, err error) {
	err = s.Retry(func() error {
		found, stat, err := s.Exists(znode)
		ours = err == nil && found && stat.EphemeralOwner == s.SessionID()
		return err
	})
	return ours, err
}
