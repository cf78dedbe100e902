package shell

import (
	"context"
	"path/filepath"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/clients"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

func (s *Server) newRecord() *clients.Record {
	return clients.New(clients.Options{
		Member: s.config.ID, Files: vfs.OS(), Dir: filepath.Join(s.config.Storage.DataDir, "version-2"), Log: s.peerLog,
		Secret:   func() [32]byte { return s.replica.Secret() },
		Sessions: func() map[proto.SessionID]int32 { return s.replica.Inspector().Sessions() },
	})
}

// keepRecord loads the record of clients, and keeps it until the server stops. It must come before any client is served.
func (s *Server) keepRecord() {
	record := s.operate.Record
	record.Load()
	record.EndAll(s.replica.Status().Zxid)
	ctx, stop := context.WithCancel(context.Background())
	s.running.Go(func() { record.Run(ctx) })
	if s.peers != nil {
		s.running.Go(func() { s.operate.CopyClients(ctx) })
	}
	s.running.Go(func() {
		<-s.stopping
		record.EndAll(s.replica.Status().Zxid)
		stop()
	})
}
