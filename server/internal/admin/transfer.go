package admin

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file moves the leadership for an administrator. That is whoever has the permission that a reconfig
// needs. Rights on / would not do, since at first everybody has those.

const (
	// outcomePoll is how often the replica is asked whether a transfer or an election is over.
	outcomePoll = 2 * time.Millisecond
	// successorPatience is how long a successor may take to follow. A leader serves once a quorum does, so just after an
	// election or another transfer even a healthy member may not.
	successorPatience = 3 * time.Second
)

var errNoAdministrator = lacks("the write permission on /zookeeper/config, which nobody has at first or with skipACL")

// TransferEvent returns the audit log's line for a request to move the leader.
func TransferEvent(to int64) audit.Event {
	return audit.Event{Operation: "leaderTransfer", Leader: strconv.FormatInt(to, 10)}
}

func (c *call) transferLeader() (_ object, err error) {
	id, err := strconv.ParseInt(c.req.URL.Query().Get("to"), 10, 64)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "name the next leader with ?to=ID")
	}
	defer func() { c.AuditCall(TransferEvent(id), c.caller, c.from(), err) }()
	if !c.caller.Administers() {
		return nil, errNoAdministrator
	}
	done, err := c.Transfer(c.req.Context(), quorum.ServerID(id))
	switch {
	case done == nil:
		return nil, err
	case HTTPStatus(err) == http.StatusMisdirectedRequest:
		return object{"leader_id": done.Leader}, err
	}
	return object{"previous_leader_id": done.Previous, "leader_id": done.Leader, "took_ms": done.TookMs}, err
}

// Transfer has this leader hand over, and waits for the outcome. It checks no rights. If it knows who leads after all, it
// says so even with an error.
func (r *Reporter) Transfer(ctx context.Context, to quorum.ServerID) (*control.Transferred, error) {
	status := r.Status()
	switch successor, known := status.Membership.Server(to); {
	case !status.Ensemble:
		return nil, refuse(http.StatusConflict, "a standalone server has nobody to hand over to")
	case !known:
		return nil, refuse(http.StatusBadRequest, "the ensemble has no server %d; its voters are %v", to, status.Membership.Voters())
	case successor.Observer:
		return nil, refuse(http.StatusBadRequest, "server %d is an observer, and only a voter can lead", to)
	}
	began, node := time.Now(), r.Replica.Node()
	type attempt struct {
		before zab.Status
		err    error
	}
	try := func() attempt { return attempt{node.Status(), node.Transfer(to)} }
	a, err := onReplica(r, try)
	if errors.Is(a.err, zab.ErrNotFollowing) {
		r.Log.Info().Int64("successor", int64(to)).Msg("waiting for the successor to follow")
	}
	for errors.Is(a.err, zab.ErrNotFollowing) && time.Since(began) < successorPatience && ctx.Err() == nil {
		time.Sleep(outcomePoll)
		a, err = onReplica(r, try)
	}
	switch {
	case err != nil:
		return nil, refusal{err, http.StatusServiceUnavailable}
	case errors.Is(a.err, zab.ErrNotLeader) && a.before.Role >= zab.Leading:
		return &control.Transferred{Leader: int64(a.before.Leader)},
			refuse(http.StatusMisdirectedRequest, "this server does not lead; server %d does", a.before.Leader)
	case errors.Is(a.err, zab.ErrNotLeader):
		return nil, refuse(http.StatusMisdirectedRequest, "this server has no leader at the moment")
	case a.err != nil:
		return nil, refusal{a.err, http.StatusConflict}
	case to != r.Config.ID:
		r.Log.Info().Int64("successor", int64(to)).Msg("an administrator has asked this leader to hand over")
	}
	after, err := r.awaitTransfer()
	if err != nil {
		return nil, refuse(http.StatusServiceUnavailable, "the transfer has begun, but its outcome is unknown: %w", err)
	}
	done := &control.Transferred{Previous: int64(r.Config.ID), Leader: int64(after.Leader), TookMs: time.Since(began).Milliseconds()}
	switch {
	case after.Leader == to:
		return done, nil
	case after.Epoch == a.before.Epoch:
		return done, refuse(http.StatusConflict, "server %d has not caught up within syncLimit, so server %d still leads", to, after.Leader)
	}
	return done, refuse(http.StatusConflict, "server %d did not take over, and server %d has been elected instead", to, after.Leader)
}

// awaitTransfer waits until this server has given up handing over, or serves under the next leader.
func (r *Reporter) awaitTransfer() (zab.Status, error) {
	limit := time.Duration(r.Config.Ensemble.SyncLimit+r.Config.Ensemble.InitLimit) * r.Config.TickTime
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); time.Sleep(outcomePoll) {
		status, err := onReplica(r, r.Replica.Node().Status)
		if err != nil || status.Role >= zab.Leading && !status.HandingOver {
			return status, err
		}
	}
	return zab.Status{}, errors.New("this server has found no leader since")
}
