package replica

import (
	"slices"
	"sync"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// published is a copy, for other goroutines, of what belongs to the replica's own. It is made at the end of
// each batch.
type published struct {
	sync.Mutex
	node                          zab.Status
	learners                      []zab.LearnerStatus
	membership                    *quorum.Membership
	localSessions, secretSessions int
	secret                        [32]byte

	spare []zab.LearnerStatus // The memory for the next list of learners.
}

func (r *Replica) publishStatus() {
	p := &r.published
	status, learners := r.node.Status(), r.node.AppendLearners(p.spare[:0])
	r.meter.endBatch(progress{&p.node, p.learners}, progress{&status, learners})
	p.Lock()
	defer p.Unlock()
	p.node, p.learners, p.spare, p.membership = status, learners, p.learners, r.node.Membership()
	p.localSessions, p.secretSessions = r.sessions.Counts()
	p.secret = r.node.Identity().Secret
}

// Secret returns the secret that the members share, or zeros if there is none. Any goroutine may call it.
func (r *Replica) Secret() [32]byte {
	r.published.Lock()
	defer r.published.Unlock()
	return r.published.secret
}

// Status describes the server. Any goroutine may call it.
func (r *Replica) Status() metrics.Status {
	return view.Read(r.view, func() metrics.Status {
		p := &r.published
		p.Lock()
		defer p.Unlock()
		watches, outstanding := r.frontend.Counts()
		return metrics.Status{
			Mode: string(r.view.Mode()), Zxid: r.view.Zxid(), Counts: r.view.Tree().Counts(), Watches: watches, Outstanding: outstanding,
			LocalSessions: p.localSessions, SecretSessions: p.secretSessions,
			Ensemble: !r.options.Zab.Standalone, ObserverMaster: r.options.Zab.ObserverMasterPort != 0,
			Peer: p.node, Learners: slices.Clone(p.learners), Membership: p.membership,
		}
	})
}
