package cnxn

import (
	"net"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
)

func isControl(data []byte) bool { return string(data[:4]) == control.Word }

// serveControl hands the connection to Options.Control, and closes it afterwards. It is counted as a four-letter word is.
func (c *conn) serveControl() {
	c.sentWord.Store(true)
	c.client.Tally.Received(len(control.Word))
	c.handOver()
	c.input.keep(nil)
	_ = c.socket.SetDeadline(time.Time{})
	if !c.client.Outbox.Closed() {
		c.port.Control(c.port.stopped, c.stream.(net.Conn), c.address.Addr(), c.client.IDs())
	}
	c.client.Outbox.Close()
}
