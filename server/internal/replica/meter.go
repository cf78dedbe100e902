package replica

import (
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// maxRuns bounds how many proposals' times are remembered, and so how late an ACK can still be timed.
const maxRuns = 4096

// A meter measures replication for the metrics. It takes no lock before the end of a batch, and nothing
// else depends on it.
type meter struct {
	clock      *clock.Clock
	stats      *metrics.Stats
	id         quorum.ServerID
	standalone bool

	// These count the present batch.
	writes                    metrics.KeyedBatch
	appliedAges, receivedAges metrics.Batch
	commits, proposals        int64
	proposalSizes             metrics.Sizes

	ages   metrics.Batch // What agesBetween last returned.
	runs   []run
	lostAt time.Duration // When the server last left a quorum.
	began  bool
}

// progress is the state of replication at the end of a batch.
type progress struct {
	*zab.Status
	learners []zab.LearnerStatus
}

// A run is a series of proposals that were made in the same millisecond.
type run struct {
	first, last proto.Zxid
	unixMs      int64
}

// addAge counts the age of n txns. It leaves out a negative one, which means that our clock is behind the leader's.
func (m *meter) addAge(to *metrics.Batch, unixMs int64, n int) {
	if age := m.clock.UnixMs - unixMs; age >= 0 {
		to.Add(float64(age), n)
	}
}

// logged counts a proposal that this server has made as leader, or has received as follower.
func (m *meter) logged(t zab.Txn, leading bool) {
	if m.standalone {
		return
	}
	header := jute.NewReader(t.Bytes)
	_, _, _, unixMs := header.Long(), header.Int(), header.Long(), header.Long()
	m.proposals++
	if leading {
		m.proposalSizes.Add(int64(len(t.Bytes)))
	} else {
		m.addAge(&m.receivedAges, unixMs, 1)
	}
	if n := len(m.runs); n > 0 && m.runs[n-1].unixMs == unixMs && m.runs[n-1].last+1 == t.Zxid {
		m.runs[n-1].last = t.Zxid
		return
	}
	if len(m.runs) == 2*maxRuns {
		m.runs = slices.Delete(m.runs, 0, maxRuns)
	}
	m.runs = append(m.runs, run{t.Zxid, t.Zxid, unixMs})
}

// agesBetween returns the ages of the proposals between two zxids. The result is valid until the next call.
func (m *meter) agesBetween(after, through proto.Zxid) *metrics.Batch {
	runs, ages := m.runs, &m.ages
	ages.Clear()
	for i := sort.Search(len(runs), func(i int) bool { return runs[i].last > after }); i < len(runs); i++ {
		n := min(runs[i].last, through) - max(runs[i].first-1, after)
		if n <= 0 {
			break
		}
		m.addAge(ages, runs[i].unixMs, int(n))
	}
	return ages
}

// applied counts a txn. live is false while the server is only catching up.
func (m *meter) applied(x *txn.Txn, live bool) {
	if live {
		m.commits++
		m.addAge(&m.appliedAges, x.Time, 1)
	}
	if x.Failure() != proto.OK {
		return
	}
	m.measureWrite(&x.Op)
	for i := range x.Parts {
		m.measureWrite(&x.Parts[i])
	}
}

func (m *meter) measureWrite(op *txn.Op) {
	switch {
	case op.Type.IsCreate(), op.Type == txn.SetData:
		m.writes.Add(&m.stats.WriteBytes, op.Path, len(op.Path)+len(op.Data))
	case op.Type == txn.Delete, op.Type == txn.DeleteContainer:
		m.writes.Add(&m.stats.WriteBytes, op.Path, len(op.Path))
	}
}

// endBatch hands what the batch has counted to the metrics, with what has changed since the batch before.
func (m *meter) endBatch(was, now progress) {
	s := m.stats
	m.writes.Flush(&s.WriteBytes)
	if !m.standalone {
		m.measureBroadcast(was, now)
		m.measureRole(was, now)
	}
	s.Propagation.Take(&m.appliedAges)
	m.commits, m.proposals = 0, 0
}

func (m *meter) measureBroadcast(was, now progress) {
	s, role := m.stats, now.Role
	if role < zab.Leading {
		role = was.Role // The one in which this batch did its work.
	}
	durable := m.agesBetween(was.Durable, now.Durable)
	s.AckCreation.Merge(durable)
	if role == zab.Leading {
		s.Proposals.Add(m.proposals)
		s.Commits.Add(m.commits)
		if m.proposals > 0 {
			s.Proposed(&m.proposalSizes)
		}
		s.QuorumAck.Merge(&m.appliedAges) // A txn is applied in the batch that commits it.
		s.AckLatency.Merge(strconv.FormatInt(int64(m.id), 10), durable)
		for _, l := range now.learners {
			i := slices.IndexFunc(was.learners, func(before zab.LearnerStatus) bool { return before.Link == l.Link })
			if i >= 0 && was.learners[i].Synced {
				s.AckLatency.Merge(strconv.FormatInt(int64(l.ID), 10), m.agesBetween(was.learners[i].Acked, l.Acked))
			}
		}
	} else {
		s.ProposalsReceived.Add(m.proposals)
		s.CommitsReceived.Add(m.commits)
		s.CommitPropagation.Merge(&m.appliedAges)
		s.ProposalLatency.Take(&m.receivedAges)
	}
}

func (m *meter) measureRole(was, now progress) {
	s := m.stats
	s.Elections.Add(now.Elections - was.Elections)
	s.Desertions.Add(now.Desertions - was.Desertions)
	if n := now.Diffs + now.Truncs - was.Diffs - was.Truncs; n > 0 {
		s.Diffs.Add(n)
		s.InflightDiffs.Add(catching(now.learners, peer.Diff, peer.Trunc), int(n))
	}
	if n := now.Snaps - was.Snaps; n > 0 {
		s.Snaps.Add(n)
		s.InflightSnaps.Add(catching(now.learners, peer.Snap), int(n))
	}
	switch {
	case !m.began, was.Role >= zab.Leading && now.Role < zab.Leading:
		m.began, m.lostAt, m.runs = true, m.clock.Elapsed, m.runs[:0]
	case was.Role >= zab.Leading || now.Role < zab.Leading:
	default:
		s.UnavailableTime.AddTime(now.Since-m.lostAt, 1)
		switch now.Role {
		case zab.Leading:
			s.LeaderUnavailableTime.AddTime(now.Since-m.lostAt, 1)
		case zab.Following:
			s.FollowerSyncTime.AddTime(now.Since-was.Since, 1)
		default:
			s.ObserverSyncTime.AddTime(now.Since-was.Since, 1)
		}
	}
}

func catching(learners []zab.LearnerStatus, by ...peer.Type) (n float64) {
	for _, l := range learners {
		if slices.Contains(by, l.Catching) {
			n++
		}
	}
	return n
}
