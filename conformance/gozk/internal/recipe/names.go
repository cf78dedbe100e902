package recipe

import (
	"path"

	"github.com/go-zookeeper/zk"
)

// Unique names: the server numbers sequential znodes from a counter in their
// parent, and does not use a number again when its znode is deleted.

// UniqueName returns a name that nobody else gets from dir, and that sorts after
// every name returned before the call. The counter has 31 bits.
func UniqueName(s *Session, dir string) (string, error) {
	if err := s.ensure(dir); err != nil {
		return "", err
	}
	var znode string
	// A lost reply wastes a number. Its znode is ephemeral, and goes with the session.
	err := s.Retry(func() (err error) {
		znode, err = s.Create(dir+"/id-", nil, zk.FlagEphemeralSequential, zk.WorldACL(zk.PermAll))
		return err
	})
	if err != nil {
		return "", err
	}
	return path.Base(znode), s.remove(znode)
}
