package operate

import (
	"context"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/admin"
	"github.com/zabkeeper/zabkeeper/server/internal/disk"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file is what one member says of itself. It gives times as ages, so the members' clocks need not agree.

const askHealth = "health"

// health is the answer to askHealth.
type health struct {
	control.OwnStatus
	Role       string
	Zxid       proto.Zxid
	Membership string

	Client, Secure, Admin string // The addresses that are bound.
	AdminTLS              bool

	Learners []learnerHealth
	Accounts []account
}

type learnerHealth struct {
	control.LearnerLink
	ID    quorum.ServerID
	Acked proto.Zxid
	Lag   int64
}

func (s *Service) health(ctx context.Context, _ *Call, _ struct{}) (health, error) {
	status := s.Status()
	h := health{
		OwnStatus: s.ownStatus(&status), Role: status.Role(), Zxid: status.Zxid,
		Client: s.Port.Addr(), Secure: s.Port.SecureAddr(), Admin: s.Server.AdminAddr(), AdminTLS: s.Config.Secure.Admin,
	}
	if !status.Ensemble {
		return h, nil
	}
	h.Membership = status.Membership.String()
	for _, l := range status.Learners {
		h.Learners = append(h.Learners, s.learnerHealth(ctx, l, status.Membership))
	}
	for _, o := range s.Stats.RecentElections() {
		h.Accounts = append(h.Accounts, account{Outage: o, Ago: status.Uptime - o.Began - o.Took})
	}
	return h, nil
}

func (s *Service) ownStatus(status *metrics.Status) control.OwnStatus {
	_, version, _ := strings.Cut(admin.Version, "-zabkeeper-")
	served, p := s.Stats.Served(), &status.Peer
	reads, writes := s.Stats.Latencies(status.Uptime)
	own := control.OwnStatus{
		Version: version, UptimeMs: status.Uptime.Milliseconds(), Serving: status.Mode != "",
		Waiting: p.Waiting, Damaged: p.Damaged, DigestMismatches: s.Stats.DigestMismatches.Load(),
		Znodes: status.Counts.Znodes, DataBytes: status.Counts.DataBytes, Watches: status.Watches, Outstanding: status.Outstanding,
		PacketsReceived: served.PacketsReceived, Reads: timingsOf(reads), Writes: timingsOf(writes), Disk: s.diskStatus(status),
		Latency:         control.Latency{Min: math.Floor(served.Latency.Min), Avg: served.Latency.Average(), Max: float64(served.MaxLatency())},
		ReconfigEnabled: s.Config.Ensemble.ReconfigEnabled, Continuity: s.Config.Ensemble.Heartbeat > 0, WithoutContinuity: []int64{},
		ConfigVersion: status.Membership.Version().String(), StandaloneEnabled: s.Config.Ensemble.StandaloneEnabled,
		SecretPasswords: p.SecretPasswords, SecretSessions: status.SecretSessions,
	}
	own.Connections, own.Sessions = s.Port.CountClients()
	for _, id := range status.WithoutContinuity() {
		own.WithoutContinuity = append(own.WithoutContinuity, int64(id))
	}
	if p.Role >= zab.Leading {
		own.Leader = new(int64(p.Leader))
	} else if status.Ensemble {
		own.Outage = &control.Outage{Cause: string(p.Outage.Cause), Detail: p.Outage.Detail, ForMs: (status.Uptime - p.Outage.Began).Milliseconds()}
	}
	return own
}

func timingsOf(t metrics.Totals) control.Timings {
	q := t.Quantiles(0.5, 0.99)
	if math.IsNaN(q[0.5]) { // JSON has no such number.
		clear(q)
	}
	return control.Timings{Count: t.Count, P50Ms: q[0.5], P99Ms: q[0.99], MaxMs: t.Max}
}

func (s *Service) diskStatus(status *metrics.Status) control.DiskStatus {
	times, worst, slow := s.Stats.Syncs.Recent(status.Uptime)
	ago := func(sync metrics.Sync) int64 { return max(status.Uptime-sync.Ended, 0).Milliseconds() }
	d := control.DiskStatus{
		Syncs: timingsOf(times), Slow: []control.SlowSync{},
		BusyMs: status.DiskStall.Milliseconds(), Hanging: status.DiskStall > disk.SlowSync(s.Config.Storage.FsyncWarning),
	}
	if times.Count > 0 {
		d.WorstAgoMs = ago(worst)
	}
	for _, sync := range slices.Backward(slow) {
		d.Slow = append(d.Slow, control.SlowSync{TookMs: metrics.Millis(sync.Took), AgoMs: ago(sync)})
	}
	return d
}

func (s *Service) learnerHealth(ctx context.Context, l zab.LearnerStatus, membership *quorum.Membership) learnerHealth {
	h := learnerHealth{ID: l.ID, Acked: l.Acked, Lag: l.Lag, LearnerLink: control.LearnerLink{
		Master: int64(s.Config.ID), Observer: l.Observer, Synced: l.Synced, Silent: l.Silent,
		Catching: map[peer.Type]string{peer.Diff: "DIFF", peer.Trunc: "TRUNC", peer.Snap: "SNAP"}[l.Catching],
	}}
	if l.HasRoundTrip {
		h.RoundTripMs = new(metrics.Millis(l.RoundTrip))
	}
	if _, isMember := membership.Server(l.ID); !isMember {
		h.Host = s.hostBehind(ctx, l.Link)
	}
	return h
}

// hostBehind returns "" if the link has ended, or if the replica is too busy to tell.
func (s *Service) hostBehind(ctx context.Context, link zab.Link) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var address string
	if s.Server.Call(ctx, func() {
		traffic, _ := s.Server.Traffic(link, false)
		address = traffic.Address
	}) != nil {
		return ""
	}
	host, _, _ := net.SplitHostPort(address)
	return host
}
