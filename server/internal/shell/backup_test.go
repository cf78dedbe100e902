package shell

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
)

func TestSlowReadersHoldOnlyTwoBackupsAndKeepNoAdministratorOut(t *testing.T) {
	t.Parallel()
	s, _ := startFromFile(t, superSetting, func(c *config.Config) { c.Admin.RateLimit = 0 })
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	// A pipe has no buffer, so a reader that stops holds up the server's side at once.
	connect := func() net.Conn {
		near, far := net.Pipe()
		from := netip.MustParseAddr("127.0.0.1")
		serving.Go(func() { s.operate.ServeCaller(t.Context(), far, from, auth.Initial(from)) })
		t.Cleanup(func() { near.Close() })
		if _, err := io.ReadFull(near, make([]byte, len(control.Word))); err != nil {
			t.Fatal(err)
		}
		return near
	}
	for range 2 {
		conn := connect()
		_, err := io.WriteString(conn, `{"command":"backup"}`+"\n")
		for start := make([]byte, 3); err == nil && string(start) != `{"d`; { // Each line that only keeps it alive is {}.
			_, err = io.ReadFull(conn, start)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	err := control.NewConn(connect(), time.Minute).Call(t.Context(), control.Backup, nil, nil)
	if refusal, ok := errors.AsType[*control.Error](err); !ok || refusal.Code != control.TooSoon {
		t.Errorf("a third backup: %v", err)
	}
	callAsSuper(t, s, control.Backup, nil, nil)
}
