package gozk

import (
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestASessionOutlivesItsConnectionUntilClose(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c, observer := s.connect(t), s.connect(t)
		id := c.SessionID()
		harness.Check(t, errOf(c.Create("/e", nil, zk.FlagEphemeral, open)))
		s.disrupt()
		c.catchUp(t)
		harness.Equal(t, "session", c.SessionID(), id)
		harness.Equal(t, "state", c.State(), zk.StateHasSession)
		harness.Equal(t, "Server is one of those given", slices.Contains(s.addrs, c.Server()), true)
		_, stat := observer.read(t, "/e")
		harness.Equal(t, "owner", stat.EphemeralOwner, id)

		gone := setWatches(t, observer, watched{"GetW", "/e", zk.EventNodeDeleted})
		c.Close()
		gone.fire(t)
	})
}

// This test uses a bare zk.Conn, which opens a new session after an expiry.
func TestAnExpiredClientIsToldAndStartsAfresh(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		states := make(chan zk.State, 2)
		conn, _, err := zk.Connect(slices.Repeat(s.addrs, 100), sessionTimeout,
			zk.WithLogger(quiet), zk.WithLogInfo(false), zk.WithHostProvider(zk.NewDNSHostProvider()),
			zk.WithMaxBufferSize(4096), zk.WithMaxConnBufferSize(4096),
			zk.WithEventCallback(func(event zk.Event) {
				if event.State == zk.StateHasSession || event.State == zk.StateExpired {
					states <- event.State
				}
			}))
		harness.Check(t, err)
		defer conn.Close()
		harness.Equal(t, "state", receive(t, states), zk.StateHasSession)
		id := conn.SessionID()
		harness.Check(t, errOf(conn.Create("/e", nil, zk.FlagEphemeral, open)))
		_, _, watch, err := conn.ExistsW("/other")
		harness.Check(t, err)

		s.expire(id)
		harness.Equal(t, "state", receive(t, states), zk.StateExpired)
		harness.Equal(t, "event", receive(t, watch),
			zk.Event{Type: zk.EventNotWatching, State: zk.StateDisconnected, Path: "/other", Err: zk.ErrSessionExpired})
		harness.Equal(t, "state", receive(t, states), zk.StateHasSession)
		harness.Equal(t, "the session is new", conn.SessionID() != id, true)
		harness.Check(t, errOf(conn.Create("/e", nil, zk.FlagEphemeral, open)))
	})
}

func TestSilenceEndsASessionAndPingsKeepOne(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		const timeout = 2 * time.Second
		observer := s.connect(t)
		observer.create(t, "/dir")
		// The idle session is the older, so it would expire first if its pings did not count.
		idle := s.connectFor(t, timeout)
		harness.Check(t, errOf(idle.Create("/dir/idle", nil, zk.FlagEphemeral, open)))
		silent := s.connectFor(t, timeout)
		harness.Check(t, errOf(silent.Create("/dir/silent", nil, zk.FlagEphemeral, open)))
		silent.unplug()
		s.disrupt()
		observer.catchUp(t)
		setWatches(t, observer, watched{"ExistsW", "/dir/silent", zk.EventNodeDeleted}).fire(t)
		harness.Equal(t, "children", idle.list(t, "/dir"), []string{"idle"})
		silent.plug()
		refused(t, silent.roundTrip(), zk.ErrSessionExpired)
	})
}
