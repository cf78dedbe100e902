// Package server runs one ZabKeeper server. Many can share a process. For tests,
// package servertest is simpler.
package server

import (
	"errors"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/server/internal/admin"
	"github.com/zabkeeper/zabkeeper/server/internal/disk"
	"github.com/zabkeeper/zabkeeper/server/internal/shell"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/transport"
)

// Version is the Apache release whose behaviour the server has, followed by ZabKeeper's own
// version.
const Version = admin.Version

// A Server is running from Start until Stop.
type Server struct{ shell *shell.Server }

// Start recovers the data. Then a standalone server begins to serve, and a member of an ensemble
// begins to look for a leader. The level of log, if it has one, holds until zabkeeper.logLevel or an
// administrator gives another.
func Start(c *config.Config, log zerolog.Logger) (*Server, error) {
	s, err := shell.Start(c, log, false)
	if err != nil {
		return nil, err
	}
	return &Server{s}, nil
}

// Addr returns the host and port on which clients are served, or "" if there is none.
func (s *Server) Addr() string { return s.shell.Addr() }

// Mode returns "standalone", "leader", "follower", "observer" or "read-only",
// or "" while clients are not served.
func (s *Server) Mode() string { return s.shell.Mode() }

// Leader returns the id and epoch of the leader, if this server is the leader or is up to date
// with it.
func (s *Server) Leader() (id, epoch int64, ok bool) { return s.shell.Leader() }

// Membership returns the members that this server goes by, in the form of /zookeeper/config.
func (s *Server) Membership() string { return s.shell.Membership() }

// Reload reads the stores of TLS again, and the settings if they came from config.Load. It applies
// a changed log level, superDigest or DIGEST-MD5 password, and logs the outcome. Whatever does not
// load stays as it was.
func (s *Server) Reload() { s.shell.Reload() }

// Failed is closed when the server cannot go on. Call Stop, which returns the cause.
func (s *Server) Failed() <-chan struct{} { return s.shell.Failed() }

// Stop lets a leader commit what it has proposed, for at most a second. Then it
// closes the ports and the files, and waits for every goroutine. Sessions
// are kept for the next start.
func (s *Server) Stop() error { return s.shell.Stop() }

// ExitStatus returns the status with which Apache exits after such an error (see its class
// ExitCode). It is never 0.
func ExitStatus(err error) int {
	switch {
	case errors.Is(err, store.ErrUnusable):
		return 3
	case errors.Is(err, shell.ErrAdminPort):
		return 4
	case errors.Is(err, disk.ErrSnapshot):
		return 10
	case errors.Is(err, transport.ErrBind):
		return 14
	}
	return 1
}
