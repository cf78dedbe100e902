package recipe

import (
	"crypto/rand"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// Locks and elections are both a line of ephemeral sequential znodes, named
// <kind>-<random>-<number>. Each waiter watches only the znode that it waits for, so a departure
// does not wake the whole line.

// A Place is a session's znode in a line.
type Place struct {
	s         *Session
	dir, name string
}

// joinLine takes the last place in a line.
func joinLine(s *Session, dir, kind string, data []byte) (*Place, error) {
	if err := s.ensure(dir); err != nil {
		return nil, err
	}
	p := &Place{s: s, dir: dir}
	// If the reply is lost, the random part lets the session find its znode. If it created a second
	// znode, that would wait for ever behind the first.
	prefix := kind + "-" + rand.Text() + "-"
	sent := false
	err := s.Retry(func() error {
		if sent {
			names, err := s.children(dir)
			if err != nil {
				return err
			}
			if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) }); i >= 0 {
				p.name = names[i]
				return nil
			}
		}
		sent = true
		znode, err := s.Create(path.Join(dir, prefix), data, zk.FlagEphemeralSequential, zk.WorldACL(zk.PermAll))
		p.name = path.Base(znode)
		return err
	})
	return p, err
}

// waitInLine joins a line, and returns when no place ahead has a name that
// starts with blockedBy.
func waitInLine(s *Session, dir, kind, blockedBy string, data []byte) (*Place, error) {
	p, err := joinLine(s, dir, kind, data)
	if err != nil {
		return nil, err
	}
	for {
		names, err := readLine(s, dir)
		if err != nil {
			return nil, err
		}
		position := slices.Index(names, p.name)
		if position < 0 {
			return nil, zk.ErrNoNode
		}
		ahead := slices.DeleteFunc(names[:position], func(name string) bool { return !strings.HasPrefix(name, blockedBy) })
		if len(ahead) == 0 {
			return p, nil
		}
		// The session ahead may die before its turn, so read the line again when its znode has
		// gone.
		if err := s.awaitChange(path.Join(dir, ahead[len(ahead)-1])); err != nil {
			return nil, err
		}
	}
}

// readLine returns the places in order of arrival.
func readLine(s *Session, dir string) ([]string, error) {
	number := func(name string) string { return name[strings.LastIndex(name, "-")+1:] }
	names, err := s.children(dir)
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(number(a), number(b)) })
	return names, err
}

// Write carries out the operations of a zk.Conn.Multi once, and only if the
// place is still held. A holder that is paused or cut off can lose its place and
// not know, so only a check made together with the write is safe.
func (p *Place) Write(ops ...any) error {
	held := &zk.CheckVersionRequest{Path: path.Join(p.dir, p.name), Version: anyVersion}
	return p.s.once(append([]any{held}, ops...)...)
}

// Release gives the place up.
func (p *Place) Release() error {
	return p.s.remove(path.Join(p.dir, p.name))
}
