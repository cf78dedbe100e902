package shell

import (
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/server/internal/certs"
)

// This file has what the process around a server asks of it.

// Reload reads the key stores and trust stores again, and logs the outcome.
func (s *Server) Reload() {
	if s.clientStores == nil && s.quorumStores == nil {
		s.log.Info().Msg("there is nothing to reload: only the stores of TLS can be, and a change to zoo.cfg takes a restart")
	}
	for _, stores := range []*certs.Stores{s.clientStores, s.quorumStores} {
		if stores != nil {
			stores.Reload()
		}
	}
}

// countDroppedAudit makes a metric of the count of lines that the audit log has lost.
func (s *Server) countDroppedAudit() {
	if s.audit != nil {
		s.stats.DroppedAuditLines.Store(s.audit.Dropped())
	}
}

// CountDropped makes a metric of the count of lines that the log has lost.
func (s *Server) CountDropped(lines *atomic.Int64) { s.stats.DroppedLogLines.Store(lines) }
