package harness

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports come from below every system's ephemeral range, so no outgoing connection can take one while its server is down.
const (
	firstPort = 10240
	lastPort  = 32767
)

// Port is a TCP port on 127.0.0.1 that no other user of this package, in any process, is given until Release.
type Port struct {
	Number int
	claim  net.PacketConn
}

// ReservePort finds a free port. The reservation is the UDP port of the same number: it leaves the TCP port to
// the server, and ends with this process however that ends.
func ReservePort() (*Port, error) {
	for range 1000 {
		p := &Port{Number: firstPort + rand.IntN(lastPort-firstPort+1)}
		var err error
		if p.claim, err = net.ListenPacket("udp", p.Addr()); err != nil {
			continue
		}
		if l, err := net.Listen("tcp", p.Addr()); err == nil {
			return p, l.Close()
		}
		p.Release()
	}
	return nil, errors.New("no free port on 127.0.0.1")
}

// Addr is the port as host:port.
func (p *Port) Addr() string { return "127.0.0.1:" + strconv.Itoa(p.Number) }

// Release ends the reservation.
func (p *Port) Release() { _ = p.claim.Close() }
