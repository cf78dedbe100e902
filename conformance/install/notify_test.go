//go:build conformance

package install

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// notified starts s as systemd would, and returns the socket on which it reports.
func notified(t *testing.T, s *harness.Server) net.PacketConn {
	name := "@zabkeeper-test-" + s.Addr
	socket, err := net.ListenPacket("unixgram", name)
	harness.Check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	harness.Check(t, s.Launch(harness.ZabKeeper, "env", "NOTIFY_SOCKET="+name))
	return socket
}

func expectNotice(t *testing.T, socket net.PacketConn, want string) {
	t.Helper()
	harness.Check(t, socket.SetReadDeadline(time.Now().Add(harness.Patience)))
	notice := make([]byte, 256)
	if n, _, err := socket.ReadFrom(notice); string(notice[:n]) != want {
		t.Fatalf("got %q, %v; want %q", notice[:n], err, want)
	}
}

func TestAStandaloneServerServesOnceItIsReady(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Config{})
	expectNotice(t, notified(t, s), "READY=1\nSTATUS=standalone")
	answer, err := s.Word("srvr")
	harness.Check(t, err)
	harness.WantIn(t, answer, "Mode: standalone")
}

func TestAMemberIsReadyWithoutAQuorumAndShowsItsMode(t *testing.T) {
	t.Parallel()
	e := harness.PrepareEnsemble(t, 3, harness.Config{})
	socket := notified(t, e[0])
	expectNotice(t, socket, "READY=1\nSTATUS=waiting for a quorum")
	harness.Check(t, e[1].Start(harness.ZabKeeper))
	expectNotice(t, socket, "STATUS=follower")
	e[1].Kill()
	expectNotice(t, socket, "STATUS=waiting for a quorum")
	stop(t, e[0])
	expectNotice(t, socket, "STOPPING=1\nSTATUS=")
}

func TestAServerWithDamagedDataIsNeverReady(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Config{})
	files := filepath.Join(s.DataDir, "version-2")
	harness.Check(t, os.Mkdir(files, 0o755))
	harness.Check(t, os.WriteFile(filepath.Join(files, "snapshot.5"), []byte("damaged"), 0o644))
	socket := notified(t, s)
	if status, err := s.Wait(); status != 1 {
		t.Fatalf("status %d, %v", status, err)
	}
	// The socket delivers in order, so any notice from the server would arrive before this one.
	_, err := socket.WriteTo([]byte("the end"), socket.LocalAddr())
	harness.Check(t, err)
	expectNotice(t, socket, "the end")
}
