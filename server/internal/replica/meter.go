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
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file measures the replica's work. Nothing here takes a lock before the
// end of a batch, and nothing else depends on it.

const (
	statBytes = 68 // what Apache adds to each read for its Stat

	// maxRuns bounds the memory of proposals, and so how late an ACK can be timed.
	maxRuns = 4096
)

// A meter belongs to the replica's owner.
type meter struct {
	// Of this batch.
	writes             metrics.KeyedBatch
	watchers           [4]metrics.Batch
	watchBytes         int64
	applied, received  metrics.Batch // the ages of txns
	commits, proposals int64
	proposalSizes      metrics.Sizes

	ages   metrics.Batch // what the method of that name last returned
	runs   []run
	lostAt time.Duration // when it last left a quorum
	began  bool
}

// A run is consecutive proposals of one millisecond.
type run struct {
	first, last proto.Zxid
	unixMs      int64
}

// addAge leaves out what a clock that is behind the leader's cannot measure.
func (r *Replica) addAge(to *metrics.Batch, unixMs int64, n int) {
	if age := r.now.UnixMs - unixMs; age >= 0 {
		to.Add(float64(age), n)
	}
}

// meteredDisk sees every proposal, whether it is made here or received.
type meteredDisk struct {
	zab.Disk
	replica *Replica
}

func (d meteredDisk) Append(t zab.Txn) {
	d.Disk.Append(t)
	r, m := d.replica, &d.replica.meter
	if r.options.Zab.Standalone || r.leader == nil && r.mode != following {
		return
	}
	header := jute.NewReader(t.Bytes)
	_, _, _, unixMs := header.Long(), header.Int(), header.Long(), header.Long()
	if m.proposals++; r.leader != nil {
		m.proposalSizes.Add(int64(len(t.Bytes)))
	} else {
		r.addAge(&m.received, unixMs, 1)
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

// ages describes the proposals between two marks, until it is called again.
func (r *Replica) ages(after, through proto.Zxid) *metrics.Batch {
	runs, ages := r.meter.runs, &r.meter.ages
	ages.Clear()
	for i := sort.Search(len(runs), func(i int) bool { return runs[i].last > after }); i < len(runs); i++ {
		n := min(runs[i].last, through) - max(runs[i].first-1, after)
		if n <= 0 {
			break
		}
		r.addAge(ages, runs[i].unixMs, int(n))
	}
	return ages
}

func (r *Replica) measureApplied(x *txn.Txn) {
	if r.leader != nil || r.mode != notServing { // Or it is catching up.
		r.meter.commits++
		r.addAge(&r.meter.applied, x.Time, 1)
	}
	if x.Failure() != proto.OK {
		return
	}
	r.measureWrite(&x.Op)
	for i := range x.Parts {
		r.measureWrite(&x.Parts[i])
	}
}

func (r *Replica) measureWrite(op *txn.Op) {
	switch {
	case op.Type.IsCreate(), op.Type == txn.SetData:
		r.meter.writes.Add(&r.stats.WriteBytes, op.Path, len(op.Path)+len(op.Data))
	case op.Type == txn.Delete, op.Type == txn.DeleteContainer:
		r.meter.writes.Add(&r.stats.WriteBytes, op.Path, len(op.Path))
	}
}

// measureBatch runs before the new status is published, and so sees the old one too.
func (r *Replica) measureBatch(now *zab.Status, learners []zab.LearnerStatus) {
	m, s := &r.meter, r.stats
	m.writes.Flush(&s.WriteBytes)
	for i := range m.watchers {
		s.Watchers[i].Take(&m.watchers[i])
	}
	if m.watchBytes > 0 {
		s.WatchBytes.Add(m.watchBytes)
	}
	if !r.options.Zab.Standalone {
		r.measureBroadcast(now, learners)
		r.measureRole(now, learners)
	}
	s.Propagation.Take(&m.applied)
	m.watchBytes, m.commits, m.proposals = 0, 0, 0
}

func (r *Replica) measureBroadcast(now *zab.Status, learners []zab.LearnerStatus) {
	m, s := &r.meter, r.stats
	role := now.Role
	if role < zab.Leading {
		role = r.peer.Role // The one in which this batch did its work.
	}
	durable := r.ages(r.peer.Durable, now.Durable)
	s.AckCreation.Merge(durable)
	if role == zab.Leading {
		s.Proposals.Add(m.proposals)
		s.Commits.Add(m.commits)
		if m.proposals > 0 {
			s.Proposed(&m.proposalSizes)
		}
		s.QuorumAck.Merge(&m.applied) // A txn is applied in the batch that commits it.
		s.AckLatency.Merge(strconv.FormatInt(int64(r.options.Zab.ID), 10), durable)
		for _, l := range learners {
			if i := slices.IndexFunc(r.learners, func(was zab.LearnerStatus) bool { return was.Link == l.Link }); i >= 0 && r.learners[i].Synced {
				s.AckLatency.Merge(strconv.FormatInt(int64(l.ID), 10), r.ages(r.learners[i].Acked, l.Acked))
			}
		}
	} else {
		s.ProposalsReceived.Add(m.proposals)
		s.CommitsReceived.Add(m.commits)
		s.CommitPropagation.Merge(&m.applied)
		s.ProposalLatency.Take(&m.received)
	}
}

func (r *Replica) measureRole(now *zab.Status, learners []zab.LearnerStatus) {
	m, s, was := &r.meter, r.stats, &r.peer
	s.Elections.Add(now.Elections - was.Elections)
	s.Desertions.Add(now.Desertions - was.Desertions)
	if n := now.Diffs + now.Truncs - was.Diffs - was.Truncs; n > 0 {
		s.Diffs.Add(n)
		s.InflightDiffs.Add(catching(learners, peer.Diff, peer.Trunc), int(n))
	}
	if n := now.Snaps - was.Snaps; n > 0 {
		s.Snaps.Add(n)
		s.InflightSnaps.Add(catching(learners, peer.Snap), int(n))
	}
	switch {
	case !m.began, was.Role >= zab.Leading && now.Role < zab.Leading:
		m.began, m.lostAt, m.runs = true, r.now.Elapsed, m.runs[:0]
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

// replied notes the reply that is being built in the outbox.
func (q *request) replied(xid int32, zxid proto.Zxid) {
	q.tally.Replied(q.Op, xid, zxid, q.client.Outbox.Length())
}

// noteRead notes so many bytes of data or names, read from a znode.
func (q *request) noteRead(path string, bytes int) {
	q.tally.Reads.Add(&q.client.replica.stats.ReadBytes, path, len(path)+bytes+statBytes)
}

// prepareTally comes before the replica answers a request. Those that were read at
// one moment and are answered in one batch share a record.
func (r *Replica) prepareTally(q *request) {
	if c := q.client; c.queuedSince != q.received {
		r.recordTally(c)
		c.queuedSince = q.received
	}
}

func (r *Replica) recordTally(c *Client) {
	if !c.queued.Empty() {
		r.stats.Record(&c.queued, &c.Traffic, c.queuedSince, r.now.Elapsed)
	}
}
