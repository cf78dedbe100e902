package recipe

import "github.com/go-zookeeper/zk"

// Configuration push: one program writes a znode, and the others watch it.
// A follower may skip a value, but never goes back, and always reaches the last.

// PublishConfig replaces the configuration. With one publisher, a repeated
// write does no harm. Several would have to pass the version that they read.
func PublishConfig(s *Session, znode string, config []byte) error {
	if err := s.ensure(znode); err != nil {
		return err
	}
	return s.Retry(func() error {
		_, err := s.Set(znode, config, anyVersion)
		return err
	})
}

// FollowConfig calls apply with the configuration, now and after changes, until
// the session ends. Before the first is published, it is empty.
func FollowConfig(s *Session, znode string, apply func(config []byte)) error {
	if err := s.ensure(znode); err != nil {
		return err
	}
	for {
		var config []byte
		var changed <-chan zk.Event
		// One request reads and sets the watch, so no change can fall between the two.
		err := s.Retry(func() (err error) {
			config, _, changed, err = s.GetW(znode)
			return err
		})
		if err != nil {
			return err
		}
		apply(config)
		if err := s.await(changed); err != nil {
			return err
		}
	}
}
