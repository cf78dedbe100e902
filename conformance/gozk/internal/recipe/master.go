package recipe

import (
	"context"
	"path"
	"slices"
	"strconv"

	"github.com/go-zookeeper/zk"
)

// Master and workers. All state is in ZooKeeper, and a task moves in one multi,
// so whoever dies, and whenever, each task is in exactly one of three places:
//
//	/pending/<task>  ->  /inboxes/<worker>/<task>  ->  /results/<task>
//
// A task whose worker dies is run again, but only one result is recorded.
const (
	masters = "/masters"
	workers = "/workers"
	pending = "/pending"
	inboxes = "/inboxes"
	results = "/results"
)

// Submit adds a task. Its name must be new: see UniqueName.
func Submit(s *Session, task string, input []byte) error {
	if err := s.ensure(pending); err != nil {
		return err
	}
	return s.once(creation(path.Join(pending, task), input, zk.FlagPersistent))
}

// Result waits for the result of a task.
func Result(s *Session, task string) ([]byte, error) {
	znode := path.Join(results, task)
	err := s.Retry(func() error {
		found, _, created, err := s.ExistsW(znode)
		if found || err != nil {
			return err
		}
		return s.await(created)
	})
	if err != nil {
		return nil, err
	}
	return s.get(znode)
}

// RunWorker does the tasks that it is given, until the session ends.
func RunWorker(s *Session, work func(input []byte) []byte) error {
	if err := s.ensure(workers, inboxes, results); err != nil {
		return err
	}
	// The worker is named after its session, so a dead worker's name never comes back.
	name := strconv.FormatUint(uint64(s.SessionID()), 16)
	inbox := path.Join(inboxes, name)
	err := s.once(creation(path.Join(workers, name), nil, zk.FlagEphemeral), creation(inbox, nil, zk.FlagPersistent))
	if err != nil {
		return err
	}
	for {
		tasks, changed, err := s.watchChildren(inbox)
		if err != nil {
			return err
		}
		for _, task := range tasks {
			input, err := s.get(path.Join(inbox, task))
			if err != nil {
				return err
			}
			err = s.once(deletion(path.Join(inbox, task)), creation(path.Join(results, task), work(input), zk.FlagPersistent))
			if err != nil {
				return err
			}
		}
		if err := s.await(changed); err != nil {
			return err
		}
	}
}

type master struct {
	s    *Session
	lead *Place
	turn int
}

// RunMaster stands by until it is elected, then assigns tasks until the session
// ends. Taking over needs no code of its own: every round starts from the znodes.
func RunMaster(s *Session, name string) error {
	if err := s.ensure(workers, inboxes, pending); err != nil {
		return err
	}
	lead, err := Campaign(s, masters, name)
	m := &master{s: s, lead: lead}
	for err == nil {
		err = m.round()
	}
	return err
}

// round puts things right, and waits until the workers or the tasks change.
func (m *master) round() error {
	// Read the inboxes first, so that a worker which starts between the two reads does not look
	// dead.
	owners, err := m.s.children(inboxes)
	if err != nil {
		return err
	}
	alive, workersChanged, err := m.s.watchChildren(workers)
	if err != nil {
		return err
	}
	for _, owner := range owners {
		if !slices.Contains(alive, owner) {
			if err := m.reclaim(path.Join(inboxes, owner)); err != nil {
				return err
			}
		}
	}
	tasks, tasksChanged, err := m.s.watchChildren(pending)
	if err != nil {
		return err
	}
	for ; len(tasks) > 0 && len(alive) > 0; tasks = tasks[1:] {
		m.turn = (m.turn + 1) % len(alive)
		if err := m.move(tasks[0], pending, path.Join(inboxes, alive[m.turn])); err != nil {
			return err
		}
	}
	select {
	case event := <-workersChanged:
		return event.Err
	case event := <-tasksChanged:
		return event.Err
	case <-m.s.ctx.Done():
		return context.Cause(m.s.ctx)
	}
}

// reclaim takes back the tasks of a dead worker.
func (m *master) reclaim(inbox string) error {
	tasks, err := m.s.children(inbox)
	if err != nil {
		return err
	}
	for _, task := range tasks {
		if err := m.move(task, inbox, pending); err != nil {
			return err
		}
	}
	return m.lead.Write(deletion(inbox))
}

func (m *master) move(task, from, to string) error {
	input, err := m.s.get(path.Join(from, task))
	if err != nil {
		return err
	}
	return m.lead.Write(deletion(path.Join(from, task)), creation(path.Join(to, task), input, zk.FlagPersistent))
}
