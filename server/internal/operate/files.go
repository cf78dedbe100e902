package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/history"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file finds the member whose logs and snapshots reach furthest back, and opens them there.

const (
	askReach = "reach"

	catchUpPoll = 5 * time.Millisecond
)

// A reach says which txns a member could search.
type reach struct {
	Serving   bool       `json:"serving"`
	Oldest    proto.Zxid `json:"oldest"`    // That of its oldest snapshot.
	Committed proto.Zxid `json:"committed"` // The last txn that it knows to be committed.
}

// sources are the members that could answer, the best first.
type sources struct {
	members   []answer[reach]
	serving   bool
	committed proto.Zxid
	unseen    []control.Unseen
}

func (s *Service) sources(ctx context.Context, call *Call) (all sources, err error) {
	all.members, all.unseen = askAll(ctx, s, askReach, s.reach, struct{}{})
	all.serving = slices.ContainsFunc(all.members, func(m answer[reach]) bool { return m.Result.Serving })
	for _, m := range all.members {
		all.committed = max(all.committed, m.Result.Committed)
	}
	all.members = slices.DeleteFunc(all.members, func(m answer[reach]) bool {
		return !m.Result.Serving && (all.serving || m.Result.Committed < max(all.committed, 1))
	})
	isOther := func(m answer[reach]) int { return map[bool]int{true: 1}[m.ID != s.Config.ID] }
	slices.SortStableFunc(all.members, func(a, b answer[reach]) int {
		return cmp.Or(cmp.Compare(a.Result.Oldest, b.Result.Oldest), isOther(a)-isOther(b))
	})
	switch {
	case len(all.members) == 0:
		// A start replays the whole log, of which a leader may yet truncate the end.
		return all, errors.New("no member that answers has served since its start, so none can tell which txns are committed; " +
			"`zabkeeper data dump` reads a data directory as it is")
	case !all.serving: // The others may have tightened an ACL since.
		return all, call.RequireAdministrator("read the history of a member that does not serve")
	}
	return all, nil
}

func (s *Service) reach(context.Context, *Call, struct{}) (reach, error) {
	files, err := s.openFiles(vfs.OS())
	if err != nil {
		return reach{}, err
	}
	oldest, found := files.Oldest()
	if !found {
		return reach{}, errors.New("it has no snapshot")
	}
	node := s.Status().Peer
	return reach{node.Role >= zab.Leading && !node.Damaged, oldest, node.Committed}, nil
}

func (s *Service) openFiles(fs vfs.FS) (*history.Files, error) {
	c := s.Config
	maxRecord := int(c.Client.MaxBuffer + c.Client.MaxBufferExtra)
	snapshots, logs := filepath.Join(c.Storage.DataDir, "version-2"), filepath.Join(cmp.Or(c.Storage.DataLogDir, c.Storage.DataDir), "version-2")
	return history.Open(store.Inspect(fs, snapshots, logs, maxRecord), datatree.Options{ExtendedTypes: c.Tree.ExtendedTypes, Emulate353: c.Tree.Emulate353TTL}, maxRecord)
}

// withFiles waits for the caller's turn, and gives read the files and their last committed txn, which is at least atLeast.
func (s *Service) withFiles(ctx context.Context, call *Call, administrator bool, atLeast proto.Zxid, read func(*history.Files, proto.Zxid) error) error {
	turn := &history.Turn{FS: vfs.OS(), Progress: call.Progress, Applied: func() int64 { return int64(s.Status().Zxid) }}
	end, err := s.historyTurns.Take(ctx, turn, administrator)
	if err != nil {
		return err
	}
	defer end()
	through, err := s.awaitStored(ctx, atLeast)
	if err != nil {
		return err
	}
	files, err := s.openFiles(turn)
	if err != nil {
		return err
	}
	return read(files, through)
}

// awaitStored returns the last txn that is both committed and in this member's files. A quorum may be ahead of those.
func (s *Service) awaitStored(ctx context.Context, atLeast proto.Zxid) (proto.Zxid, error) {
	for deadline := time.Now().Add(catchUpLimit); ; time.Sleep(catchUpPoll) {
		node := s.Status().Peer
		switch stored := min(node.Committed, node.Durable); {
		case stored >= atLeast, atLeast.Counter() == 0 && node.Role >= zab.Leading && stored == node.Committed: // The start of an epoch is no txn.
			return stored, nil
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case time.Now().After(deadline):
			return 0, fmt.Errorf("its log has the committed txns only up to %v, and not %v", stored, atLeast)
		}
	}
}
