package recipe

import (
	"errors"
	"path"

	"github.com/go-zookeeper/zk"
)

// Leader election: candidates stand in a line (see line.go), and the first leads. For a while two
// candidates may both believe that they lead, because a deposed leader is the last to know. Only
// the real leader's Place.Write succeeds.

// Campaign waits until the candidate leads. It leads until it releases its
// place or its session ends.
func Campaign(s *Session, dir, candidate string) (*Place, error) {
	return waitInLine(s, dir, "candidate", anyone, []byte(candidate))
}

// Leader returns the candidate that leads, or "" if there is none.
func Leader(s *Session, dir string) (string, error) {
	// A server may be behind. The sync brings it up to the time of this call.
	if err := s.Retry(s.sync); err != nil {
		return "", err
	}
	for {
		names, err := readLine(s, dir)
		if err != nil || len(names) == 0 {
			return "", ignore(err, zk.ErrNoNode)
		}
		candidate, err := s.get(path.Join(dir, names[0]))
		if !errors.Is(err, zk.ErrNoNode) {
			return string(candidate), err
		}
	}
}
