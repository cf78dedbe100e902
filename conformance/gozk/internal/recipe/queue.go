package recipe

import (
	"errors"
	"path"

	"github.com/go-zookeeper/zk"
)

// FIFO queue: an item is a persistent sequential znode, and belongs to whoever
// deletes it. Neither step is safe to repeat after a lost reply: a second create
// would double the item, and a second delete could not tell who made the first.

// Put adds an item to the end of the queue at dir.
func Put(s *Session, dir string, item []byte) error {
	if err := s.ensure(dir); err != nil {
		return err
	}
	return s.once(creation(dir+"/item-", item, zk.FlagSequence))
}

// Take waits for the first item and removes it. An item dies with a consumer
// that has taken it; master.go shows how to keep it until the work is done.
func Take(s *Session, dir string) ([]byte, error) {
	if err := s.ensure(dir); err != nil {
		return nil, err
	}
	for {
		names, changed, err := s.watchChildren(dir)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			znode := path.Join(dir, name)
			item, err := s.get(znode)
			if err == nil {
				err = s.once(deletion(znode))
			}
			if err == nil {
				return item, nil
			}
			if !errors.Is(err, zk.ErrNoNode) { // Otherwise another consumer was quicker.
				return nil, err
			}
		}
		if err := s.await(changed); err != nil {
			return nil, err
		}
	}
}
