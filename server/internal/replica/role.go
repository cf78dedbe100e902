package replica

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/server/internal/orderer"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file is what changes with the server's role.

// minReadOnlyDelay lets an ordinary election pass without read-only mode.
const minReadOnlyDelay = 2 * time.Second

func (r *Replica) enter(e *zab.Enter) {
	if e.Role == zab.Looking && (r.readOnlyAt != clock.Never || r.view.Mode() == view.ReadOnly) {
		return // One election has given way to another, which read-only clients need not notice.
	}
	// Read-only mode may have ended the hold before the Node has.
	holds := e.Holds && (r.frontend.IsHolding() || r.serves)
	if holds {
		r.frontend.Hold()
	} else {
		r.letGo("what became of the requests in flight cannot be known")
	}
	r.serves = e.Role >= zab.Leading
	r.frontend.RestartIDs()
	r.sessions.Reset()
	r.orderer, r.readOnlyAt = nil, clock.Never
	switch {
	case e.Role == zab.Looking && r.options.ReadOnlyMode:
		r.readOnlyAt = r.clock.Elapsed + max(minReadOnlyDelay, r.options.Tick)
	case e.Role == zab.Leading:
		r.orderer = orderer.New(r.options.orderer(), &r.clock, r.view.Tree(), r.sessions, r.node)
	}
	if e.Role >= zab.Leading && !r.options.Zab.Standalone {
		r.options.Stats.ElectionTime.AddTime(r.node.Status().ElectionTime, 1)
	}
	if holds && !r.serves {
		// Held clients must see neither a new epoch nor a new membership before the txns that lead to them.
		r.view.Lock()
		r.view.StopServing()
		r.view.Unlock()
		return
	}
	r.frontend.SetKeeperWrites(e.KeeperWrites)
	r.setMode(r.modeIn(e.Role), e.Epoch, e.Membership)
	if holds {
		r.settle(e.Rerouted)
	}
	if done := r.onServing; done != nil && e.Role == zab.Leading {
		r.onServing = nil
		done()
	}
}

func (r *Replica) settle(rerouted bool) {
	r.frontend.Settle(rerouted)
	if r.view.Mode() == view.NotServing { // This is the leader now, and leaderServes is no.
		r.frontend.Dismiss(r.frontend.Connected())
	}
}

// letGo closes the clients' connections, so that they try other servers.
func (r *Replica) letGo(cause string) {
	if closed := r.frontend.LetGo(); closed > 0 && !r.options.Zab.Standalone {
		r.options.Log.Warn().Int("connections", closed).Msg("closing the clients' connections: " + cause)
	}
	r.sessions.ForgetLocal()
}

func (r *Replica) modeIn(role zab.Role) view.Mode {
	switch {
	case role == zab.Leading && r.options.Zab.Standalone:
		return view.Standalone
	case role == zab.Leading && r.options.LeaderServes:
		return view.Leader
	case role == zab.Following:
		return view.Follower
	case role == zab.Observing:
		return view.Observer
	}
	return view.NotServing
}

func (r *Replica) setMode(mode view.Mode, epoch int64, m *quorum.Membership) {
	r.view.Lock()
	defer r.view.Unlock()
	r.view.SetMode(mode, epoch)
	if !r.options.Zab.Standalone {
		// /zookeeper/config shows this server's membership files, whatever a snapshot held there.
		r.view.Tree().SetConfig(m.String(), m.Version(), r.clock.UnixMs)
	}
}

func (r *Replica) serveReadOnly() {
	r.readOnlyAt = clock.Never
	r.letGo("no leader has come in time")
	if !r.view.HasTree() {
		r.readOnlyAt = r.clock.Elapsed + r.options.Tick
		return
	}
	r.options.Log.Warn().Msg("no quorum; serving read-only clients")
	r.frontend.SetKeeperWrites(false)
	r.setMode(view.ReadOnly, 0, r.node.Membership())
}

// Retire ends this server's part in the ensemble, as zab.Node.Retire says, and then calls done.
func (r *Replica) Retire(limit time.Duration, done func()) {
	r.onRetired = done
	r.node.Retire(limit)
}

// Restore has a standalone server go on from a backup, as zab.Node.Restore says. It calls done once that is
// durable and served.
func (r *Replica) Restore(state *replicated.State, zxid proto.Zxid, done func()) {
	r.onServing = done
	r.node.Restore(state, zxid)
}
