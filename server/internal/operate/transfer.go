package operate

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/admin"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

const (
	askTransfer = "transfer_leader"

	// A member learns of a new leader a moment after that one leads. So it looks for the leader this long, and this often.
	leaderPatience, leaderPoll = 3 * time.Second, 20 * time.Millisecond
)

// transferLeader checks the caller's right here, where its identities are, and leaves the rest to the leader.
func (s *Service) transferLeader(ctx context.Context, call *Call, t control.Transfer) (done control.Transferred, err error) {
	defer func() { s.audit(call, admin.TransferEvent(t.To), err) }()
	if err := call.RequireAdministrator("move the leader"); err != nil {
		return done, err
	}
	for giveUp := time.Now().Add(leaderPatience); ; time.Sleep(leaderPoll) {
		done, err = s.askLeaderToTransfer(ctx, t)
		if refusal, ok := errors.AsType[*control.Error](err); !ok || refusal.Code != control.TryAnother || time.Now().After(giveUp) || ctx.Err() != nil {
			return done, err
		}
	}
}

func (s *Service) askLeaderToTransfer(ctx context.Context, t control.Transfer) (done control.Transferred, err error) {
	status := s.Status()
	leader := status.Peer.Leader
	if !status.Ensemble {
		leader = s.Config.ID
	} else if status.Peer.Role < zab.Leading {
		return done, control.Errorf(control.TryAnother, "server %d has no leader at the moment", s.Config.ID)
	}
	done, err = ask(ctx, s, new(Call), leader, askTransfer, s.handOver, t)
	switch _, answered := errors.AsType[*control.Error](err); {
	case err == nil, answered, leader == s.Config.ID:
		return done, err
	case errors.Is(err, errLacksControl):
		return done, fmt.Errorf("the leader, server %d, is Apache or an older ZabKeeper, and cannot hand over; restart it to have an election", leader)
	case errors.Is(err, syscall.ECONNREFUSED):
		return done, control.Errorf(control.TryAnother, "the leader, server %d, is down", leader)
	}
	return done, fmt.Errorf("the transfer may still happen, but the leader, server %d, does not answer: %w", leader, err)
}

func (s *Service) handOver(ctx context.Context, _ *Call, t control.Transfer) (control.Transferred, error) {
	done, err := s.Transfer(ctx, quorum.ServerID(t.To))
	if err != nil {
		return control.Transferred{}, coded(err)
	}
	return *done, nil
}
