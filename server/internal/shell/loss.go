package shell

import (
	"os"
	"path/filepath"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/config"
)

// acceptLossInterval is how often a member that waits for a voter with data looks for the operator's request.
const acceptLossInterval = 200 * time.Millisecond

// watchForAcceptedLoss passes on what `zabkeeper data accept-loss` asks. A file carries
// the request, since only someone who may write to dataDir should be able to make it.
// Deleting the file is the answer.
func (s *Server) watchForAcceptedLoss() {
	request := filepath.Join(s.config.Storage.DataDir, config.AcceptLossFile)
	waited := false
	for tick := time.Tick(acceptLossInterval); ; {
		select {
		case <-s.stopping:
			return
		case <-tick:
		}
		waits := s.status().Peer.MayAcceptLoss
		if waits && !waited {
			discardIfStale(request)
		}
		waited = waits
		if waits && os.Remove(request) == nil {
			s.inbox.post(func() { s.replica.Node().AcceptLoss() })
		}
	}
}

// discardIfStale deletes a request that an interrupted command has left behind. It
// was not meant for the wait that begins now.
func discardIfStale(request string) {
	if info, err := os.Stat(request); err == nil && time.Since(info.ModTime()) > config.AcceptLossTimeout {
		_ = os.Remove(request) // If it cannot be deleted, it cannot be accepted either.
	}
}
