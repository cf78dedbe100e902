package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

const (
	askEvict = "evict"

	// evictLimit is how long a member waits for a close to be committed, which may take an election.
	evictLimit = 20 * time.Second
	// evictAgain is how often it sends the close, since that is lost with a leader. A second close changes nothing.
	evictAgain = time.Second
	evictPoll  = 2 * time.Millisecond
)

var errNotCommitted = fmt.Errorf("the close has not been committed within %v, and may be yet", evictLimit)

// CloseSession answers control.CloseSession.
func (s *Service) CloseSession(ctx context.Context, call *Call, q control.Eviction) (evicted control.Evicted, err error) {
	id, err := control.ParseSession(q.Session)
	if err != nil {
		return evicted, err
	}
	event := audit.Event{Operation: "sessionClose", Target: id.String()}
	if q.DryRun {
		event.Operation = "sessionList"
	}
	defer func() { s.audit(call, event, err) }()
	if err := call.RequireAdministrator("close a session"); err != nil {
		return evicted, err
	}
	list := s.listSessions(ctx, id)
	if len(list.Sessions) == 0 {
		return evicted, noSession(id, list)
	}
	evicted.LiveSession, evicted.Stale = list.Sessions[0], list.Stale
	evicted.Paths = append([]string{}, call.Caller.EphemeralsOf(id, control.MaxEvictedPaths)...)
	if q.DryRun {
		return evicted, nil
	}
	if err := s.evictThroughAny(ctx, id, evicted.LiveSession, list.Unseen); err != nil {
		return evicted, err
	}
	s.Log.Info().Stringer("session", id).Stringer("caller", call.From).Msg("an administrator has closed a session")
	evicted.Closed = true
	return evicted, nil
}

func noSession(id proto.SessionID, list control.SessionList) error {
	text := fmt.Sprintf("there is no session %v", id)
	if list.Stale {
		text += " here, but " + control.StaleCause
	}
	for _, u := range list.Unseen {
		if u.ID == int64(uint64(id)>>56) {
			text += fmt.Sprintf(", unless it is a local session of server %d, which %s", u.ID, u.Reason)
		}
	}
	return errors.New(text)
}

// evictThroughAny asks the members in turn. Only its own can end a local session, and only one that has a leader any other.
func (s *Service) evictThroughAny(ctx context.Context, id proto.SessionID, session control.LiveSession, unseen []control.Unseen) error {
	members := slices.DeleteFunc(s.memberIDs(), func(member quorum.ServerID) bool {
		return member == s.Config.ID || isUnseen(unseen, member)
	})
	failure := errors.New("no member that could be asked has a leader to send the close to")
	for _, member := range slices.Insert(members, 0, s.Config.ID) {
		switch outcome, err := ask(ctx, s, new(Call), member, askEvict, s.evict, id); {
		case err != nil:
			return err
		case outcome == replica.Closing, outcome == replica.ClosedLocal:
			return nil
		case outcome == replica.NoSession && !session.Local:
			failure = fmt.Errorf("session %v has ended meanwhile", id)
		case outcome == replica.NoSession:
			failure = fmt.Errorf("session %v has ended or become a global one meanwhile", id)
		}
	}
	return failure
}

// evict returns replica.Closing only once the close is committed.
func (s *Service) evict(ctx context.Context, _ *Call, id proto.SessionID) (replica.Eviction, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, evictLimit, errNotCommitted)
	defer cancel()
	send := func() replica.Eviction { return s.Replica.Evict(id) }
	outcome, err := fromReplica(ctx, s, send)
	for sent, ended := time.Now(), false; outcome == replica.Closing && err == nil && !ended; {
		time.Sleep(evictPoll)
		if time.Since(sent) > evictAgain {
			sent = time.Now()
			_, _ = fromReplica(ctx, s, send) // An error comes again below.
		}
		if ended, err = fromReplica(ctx, s, func() bool { return s.Replica.HasEnded(id) }); err == nil && !ended {
			err = context.Cause(ctx)
		}
	}
	return outcome, err
}
