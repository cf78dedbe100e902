package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	// sources is how many loopback addresses the sessions come from. A single address has too few ports, and the
	// kernel's search for a free port gets slow long before they run out.
	sources = 32
	// spareDescriptors is the number of file descriptors that a server keeps for its files, plus a few.
	spareDescriptors = 1024 + 100
)

// A crowd is a set of idle sessions.
type crowd []net.Conn

// each works on a few sessions at a time, so as not to overflow the server's queue of new connections.
func (sessions crowd) each(work func(i int) error) error {
	const workers = 32
	var all errgroup.Group
	for first := range workers {
		all.Go(func() error {
			for i := first; i < len(sessions); i += workers {
				if err := work(i); err != nil {
					return fmt.Errorf("session %d of %d: %w", i+1, len(sessions), err)
				}
			}
			return nil
		})
	}
	return all.Wait()
}

func (sessions crowd) open(addr string) error {
	const answerSize, sessionAt = 41, 12
	hello := wire.Hello{Timeout: sessionTimeout}.Frame()
	return sessions.each(func(i int) (err error) {
		dialer := net.Dialer{Timeout: wire.Patience, KeepAlive: -1, LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(2+i%sources))}}
		if sessions[i], err = dialer.Dial("tcp", addr); err != nil {
			return err
		}
		answer, err := exchange(sessions[i], hello, answerSize)
		if err == nil && binary.BigEndian.Uint64(answer[sessionAt:]) == 0 {
			return fmt.Errorf("no session: %x", answer)
		}
		return err
	})
}

// ping shows that every session is still alive.
func (sessions crowd) ping() error {
	ping := wire.Req(wire.OpPing).Frame(wire.XidPing)
	return sessions.each(func(i int) error {
		reply, err := exchange(sessions[i], ping, bodyAt)
		if err == nil && (!bytes.Equal(reply[xidAt:zxidAt], ping[xidAt:zxidAt]) || binary.BigEndian.Uint32(reply[errAt:]) != 0) {
			return fmt.Errorf("wrong reply to a ping: %x", reply)
		}
		return err
	})
}

func exchange(conn net.Conn, frame []byte, replySize int) ([]byte, error) {
	if err := conn.SetDeadline(time.Now().Add(wire.Patience)); err != nil {
		return nil, err
	}
	if _, err := conn.Write(frame); err != nil {
		return nil, err
	}
	reply := make([]byte, replySize)
	_, err := io.ReadFull(conn, reply)
	return reply, err
}

// close resets the connections, so that their ports are free at once.
func (sessions crowd) close() {
	for _, conn := range sessions {
		if conn, ok := conn.(*net.TCPConn); ok {
			_ = conn.SetLinger(0)
			_ = conn.Close()
		}
	}
}

// gather opens n sessions on a new server and pings each. A second later it measures the server's memory.
func (c *cluster) gather(n int) (opening, pinging cost, bytes int, err error) {
	before, err := c.settle()
	if err != nil {
		return opening, pinging, 0, err
	}
	sessions := make(crowd, n)
	defer sessions.close()
	if opening, err = c.meter("open", func() error { return sessions.open(c.addrs()[0]) }); err != nil {
		return opening, pinging, 0, err
	}
	if pinging, err = c.meter("ping", sessions.ping); err != nil {
		return opening, pinging, 0, err
	}
	after, err := c.settle()
	if err != nil {
		return opening, pinging, 0, err
	}
	return opening, pinging, after.resident - before.resident, sessions.ping()
}

func measureSessionMemory(c *cluster) ([]figure, error) {
	n := c.sized(sessionCount)
	_, _, bytes, err := c.gather(n)
	return []figure{{name: sprintf("resident memory per idle session, at %d", n), value: float64(bytes) / 1024 / float64(n), unit: " KiB"}}, err
}

func measureSessions(c *cluster) ([]figure, error) {
	var descriptors syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors); err != nil {
		return nil, err
	}
	limit := int(min(descriptors.Cur, 1<<20))
	n := min(c.sized(sessionCount), max(limit-spareDescriptors, limit/2))
	opening, pinging, bytes, err := c.gather(n)
	return []figure{
		opening.timeEach("opening a session", n),
		pinging.timeEach("a ping", n),
		bytesEach("resident memory per idle session", bytes, n),
		remark(sprintf("sessions, with %d descriptors", limit), "%d", n),
	}, err
}
