package harness

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports are chosen below the ephemeral range of every system, so that no outgoing connection can take a port while its
// server is down.
const (
	firstPort = 10240
	lastPort  = 32767
)

// A Port is a reserved TCP port on 127.0.0.1. Until Release, this package gives it to nobody else, not even in another
// process.
type Port struct {
	Number int
	claim  net.PacketConn
}

// ReservePort finds a free TCP port, and reserves it by binding the UDP port of the same number. That leaves the TCP
// port free for the server, and the reservation ends with this process even if the process is killed.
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
