package admin

import (
	"errors"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file moves the leadership for an administrator. That is whoever has the permission that a reconfig
// needs. Rights on / would not do, since at first everybody has those.

// outcomePoll is how often the replica is asked whether a transfer or an election is over.
const outcomePoll = 2 * time.Millisecond

var errNoAdministrator = lacks("the write permission on /zookeeper/config, which nobody has at first or with skipACL")

func (c *call) transferLeader() (object, error) {
	id, err := strconv.ParseInt(c.req.URL.Query().Get("to"), 10, 64)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "name the next leader with ?to=ID")
	}
	from, _ := netip.ParseAddrPort(c.req.RemoteAddr) // net/http wrote this address, so it parses.
	event := audit.Event{
		User: c.caller.Names(), IP: from.Addr().String(), Operation: "leaderTransfer", Leader: strconv.FormatInt(id, 10), Result: audit.Success,
	}
	fields, err := c.transferTo(quorum.ServerID(id))
	if err != nil {
		event.Result = audit.Failure
	}
	c.Server.Audit(event)
	return fields, err
}

func (c *call) transferTo(to quorum.ServerID) (object, error) {
	switch successor, known := c.status.Membership.Server(to); {
	case !c.caller.Administers():
		return nil, errNoAdministrator
	case !c.status.Ensemble:
		return nil, refuse(http.StatusConflict, "a standalone server has nobody to hand over to")
	case !known:
		return nil, refuse(http.StatusBadRequest, "the ensemble has no server %d; its voters are %v", to, c.status.Membership.Voters())
	case successor.Observer:
		return nil, refuse(http.StatusBadRequest, "server %d is an observer, and only a voter can lead", to)
	}
	began, node := time.Now(), c.Replica.Node()
	type attempt struct {
		before zab.Status
		err    error
	}
	a, err := onReplica(c.Reporter, func() attempt { return attempt{node.Status(), node.Transfer(to)} })
	switch {
	case err != nil:
		return nil, refusal{err, http.StatusServiceUnavailable}
	case errors.Is(a.err, zab.ErrNotLeader) && a.before.Role >= zab.Leading:
		return object{"leader_id": a.before.Leader}, refuse(http.StatusMisdirectedRequest, "this server does not lead; server %d does", a.before.Leader)
	case errors.Is(a.err, zab.ErrNotLeader):
		return nil, refuse(http.StatusMisdirectedRequest, "this server has no leader at the moment")
	case a.err != nil:
		return nil, refusal{a.err, http.StatusConflict}
	case to != c.Config.ID:
		c.Log.Info().Str("by", c.req.RemoteAddr).Int64("successor", int64(to)).Msg("an administrator has asked this leader to hand over")
	}
	after, err := c.awaitTransfer()
	if err != nil {
		return nil, refuse(http.StatusServiceUnavailable, "the transfer has begun, but its outcome is unknown: %w", err)
	}
	fields := object{"previous_leader_id": c.Config.ID, "leader_id": after.Leader, "took_ms": time.Since(began).Milliseconds()}
	switch {
	case after.Leader == to:
		return fields, nil
	case after.Epoch == a.before.Epoch:
		return fields, refuse(http.StatusConflict, "server %d has not caught up within syncLimit, so server %d still leads", to, after.Leader)
	}
	return fields, refuse(http.StatusConflict, "server %d did not take over, and server %d has been elected instead", to, after.Leader)
}

// awaitTransfer waits until this server has given up handing over, or serves under the next leader.
func (c *call) awaitTransfer() (zab.Status, error) {
	limit := time.Duration(c.Config.Ensemble.SyncLimit+c.Config.Ensemble.InitLimit) * c.Config.TickTime
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); time.Sleep(outcomePoll) {
		status, err := onReplica(c.Reporter, c.Replica.Node().Status)
		if err != nil || status.Role >= zab.Leading && !status.HandingOver {
			return status, err
		}
	}
	return zab.Status{}, errors.New("this server has found no leader since")
}
