// Package shell wires a server's parts together, and supplies the I/O that the
// replica leaves out: goroutines, sockets, files and clocks.
package shell

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/admin"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/certs"
	"github.com/zabkeeper/zabkeeper/server/internal/cnxn"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/disk"
	"github.com/zabkeeper/zabkeeper/server/internal/logs"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/operate"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/transport"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// linesPerMinute bounds the lines about peers and commands, and those of each HTTP server. See logs.Limited for the reserve.
const linesPerMinute, reservePerMessage = 60, 5

// A Server is running from Start until Stop.
type Server struct {
	config  *config.Config
	logs    *logs.Log
	log     zerolog.Logger
	peerLog zerolog.Logger // It is limited, so that a member which cannot join does not flood the log.
	stats   metrics.Stats
	started time.Time

	store   *store.Store
	disk    *disk.Disk
	replica *replica.Replica
	port    *cnxn.Port
	peers   *transport.Transport // Nil on a standalone server.
	metrics httpPort
	admin   httpPort
	operate operate.Service
	reloads reloads
	security

	clientLine string // The client address in this server's own line. It belongs to the replica's goroutine.

	inbox    inbox
	diskBell bell
	running  sync.WaitGroup
	stopping chan struct{}
	failed   chan struct{}

	failOnce, leaveOnce, closeOnce sync.Once
	err                            error
}

// Start recovers the data and begins to serve. An isolated member is cut off,
// as by Isolate, before it has sent its first vote.
func Start(c *config.Config, out zerolog.Logger, isolated bool) (*Server, error) {
	recorded := logs.New(out, c.LogLevel)
	log := recorded.Logger()
	s := &Server{
		config: c, logs: recorded, log: log, started: time.Now(),
		peerLog: logs.Limited(log, linesPerMinute, reservePerMessage, time.Minute),
		inbox:   inbox{bell: newBell()}, diskBell: newBell(), stopping: make(chan struct{}), failed: make(chan struct{}),
	}
	if err := s.start(isolated); err != nil {
		s.auditServer("serverStart", audit.Failure)
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *Server) start(isolated bool) (err error) {
	if err := s.openSecurity(); err != nil {
		return err
	}
	s.countDroppedAudit()
	// The lock and the ports come before the slow loading, so that a conflict is reported at once.
	if s.store, err = store.Open(vfs.OS(), s.storeOptions()); err != nil {
		return err
	}
	if s.port, err = cnxn.Listen(s.config.Client, !s.config.Standalone); err != nil {
		return err
	}
	if addr := s.config.Secure.ClientAddr; addr != "" {
		if err := s.port.ListenSecurely(addr); err != nil {
			return err
		}
	}
	missing, err := s.openHTTP()
	if err != nil {
		return err
	}
	s.announce(missing)
	if err := s.load(); err != nil {
		return err
	}
	reporter := &admin.Reporter{
		Config: s.config, Stats: &s.stats, Status: s.status, Replica: s.replica, Port: s.port, Server: host{s}, Log: s.peerLog,
		Stores: map[string]*certs.Stores{"ssl.": s.clientStores, "ssl.quorum.": s.quorumStores},
	}
	s.operate.Reporter, s.operate.SASL = reporter, s.sasl
	s.keepRecord()
	s.openReloads()
	s.operate.Upkeep = operate.Upkeep{Logs: s.logs, Reload: s.Reload, Reading: s.reloads.latest.Load}
	s.operate.LoadBackupRecord()
	s.auditServer("serverStart", audit.Success)
	s.serveHTTP(reporter) // This comes first, so that the admin commands work as soon as clients are served.
	s.port.Serve(cnxn.Options{
		Frontend: s.replica.Frontend(), Post: s.inbox.post, PostAndRun: s.inbox.postAndRun, Now: s.elapsed, Word: reporter.Word,
		Log: s.log, Stats: &s.stats, Secure: s.config.Secure, Stores: s.clientStores, MaxQueuedBytes: s.config.Limits.QueuedBytes,
		Control: s.operate.ServeCaller,
	})
	s.Isolate(isolated)
	s.purge()
	s.step(s.replica.Node().Start)
	s.running.Go(s.runReplica)
	s.running.Go(s.runDisk)
	if !s.config.Standalone {
		s.running.Go(s.watchForAcceptedLoss)
	}
	return nil
}

func (s *Server) announce(missing []error) {
	listening := s.log.Info().Str("version", admin.Version).Str("clients", s.Addr())
	if addr := s.port.SecureAddr(); addr != "" {
		listening.Str("secure", addr)
	}
	if s.metrics.addr != nil {
		listening.Str("metrics", fmt.Sprintf("http://%v/metrics", s.metrics.addr))
	}
	if s.admin.addr != nil {
		scheme := map[bool]string{false: "http", true: "https"}[s.config.Secure.Admin]
		listening.Str("admin", fmt.Sprintf("%s://%v/", scheme, s.admin.addr))
	}
	listening.Msg("listening")
	dataDir, _ := filepath.Abs(s.config.Storage.DataDir) // The store has opened both.
	logDir, _ := filepath.Abs(s.config.Storage.DataLogDir)
	s.log.Info().Str("dataDir", dataDir).Str("dataLogDir", logDir).Msg("keeping data")
	for _, err := range missing {
		s.log.Warn().Err(err).Msg("going on without a port")
	}
	for _, warning := range s.config.Warnings {
		s.log.Warn().Msg(warning)
	}
}

func (s *Server) load() error {
	s.disk = disk.New(s.store, s.diskOptions(), host{s})
	state, recovered, err := s.disk.Load()
	if err != nil {
		return err
	}
	if recovered.History.Last() < 0 && s.config.Standalone {
		return fmt.Errorf("%w: %s is empty and db.autocreate is false; to start empty, create a file named initialize there",
			store.ErrUnusable, s.config.Storage.DataLogDir)
	}
	var network replica.Network
	if !s.config.Standalone {
		self, _ := s.config.Membership.Server(s.config.ID)
		s.clientLine = self.ClientAddress()
		s.peers = transport.New(s.transportOptions(), host{s})
		network, s.operate.Peers = reconfigurer{s.peers, s}, s.peers
	}
	s.operate.Record = s.newRecord()
	s.replica = replica.New(s.replicaOptions(), state, recovered, s.disk, network)
	counts := s.status().Counts
	s.log.Info().Stringer("zxid", recovered.History.Last()).Int("znodes", counts.Znodes).Int("sessions", counts.Sessions).
		Dur("took_ms", s.elapsed()).Msg("recovered")
	return nil
}

func (s *Server) status() metrics.Status {
	status := s.replica.Status()
	status.Uptime, status.Connections, status.DiskStall = s.elapsed(), s.port.Count(), s.disk.BusyFor()
	return status
}

// Addr returns the host and port on which clients are served, or "" if none is set.
func (s *Server) Addr() string { return s.port.Addr() }

// CloseConnections cuts every client's connection. Their sessions go on.
func (s *Server) CloseConnections() { s.port.CloseConnections() }

// Isolate cuts a member off from the other servers, or with false lets it reach
// them again. Clients can still reach it.
func (s *Server) Isolate(on bool) {
	if s.peers != nil {
		s.peers.Isolate(on)
	}
}

// Leader returns the id and epoch of the leader that this server is, or is up
// to date with, if there is one.
func (s *Server) Leader() (id, epoch int64, ok bool) {
	peer := s.replica.Status().Peer
	return int64(peer.Leader), peer.Epoch, peer.Role >= zab.Leading
}

// Membership returns the active one, in the form of /zookeeper/config.
func (s *Server) Membership() string { return s.replica.Status().Membership.String() }

// Mode returns "standalone", "leader", "follower", "observer" or "read-only",
// or "" while clients are not served.
func (s *Server) Mode() string { return s.replica.Status().Mode }

// ExpireSession ends a session as its timeout would. It reports whether the
// session was alive, and this server's to expire: in an ensemble that is the
// leader, unless the session is local. The end is committed soon after.
func (s *Server) ExpireSession(id int64) bool {
	alive := make(chan bool, 1)
	s.inbox.post(func() { alive <- s.replica.Expire(proto.SessionID(id)) })
	select {
	case was := <-alive:
		return was
	case <-s.stopping:
		return false
	}
}
