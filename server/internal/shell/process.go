package shell

import "sync/atomic"

// This file has what the process around a server asks of it.

// countDroppedAudit makes a metric of the count of lines that the audit log has lost.
func (s *Server) countDroppedAudit() {
	if s.audit != nil {
		s.stats.DroppedAuditLines.Store(s.audit.Dropped())
	}
}

// CountDropped makes a metric of the count of lines that the log has lost.
func (s *Server) CountDropped(lines *atomic.Int64) { s.stats.DroppedLogLines.Store(lines) }
