package ensemble

import (
	"context"
	"encoding/binary"
	"flag"
	"log"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

// names is the only name server that this process asks.
var names nameServer

func TestMain(m *testing.M) {
	// These tests mostly wait for the servers' timers, so more of them can run at once than there
	// are cores. The flag -parallel still overrides this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Fatal(err)
	}
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.DialUDP("udp", nil, socket.LocalAddr().(*net.UDPAddr))
	}}
	go names.serve(socket)
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/zabkeeper/zabkeeper/conformance/ensemble.(*nameServer).serve"))
}

// A nameServer answers 127.0.0.1 for the names published, and denies all others.
type nameServer struct {
	mu        sync.Mutex
	published []string
	denials   map[string]int
}

func (s *nameServer) publish(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.published = append(s.published, name)
}

// denied returns how many queries for the IPv4 address of a name were denied.
func (s *nameServer) denied(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.denials[name]
}

func (s *nameServer) serve(socket net.PacketConn) {
	query := make([]byte, 1500)
	for {
		n, from, err := socket.ReadFrom(query)
		if err != nil {
			return
		}
		_, _ = socket.WriteTo(s.answer(query[:n]), from)
	}
}

func (s *nameServer) answer(query []byte) []byte {
	const header, typeA, noSuchName = 12, 1, 3
	var labels []string
	end := header
	for ; query[end] != 0; end += 1 + int(query[end]) {
		labels = append(labels, string(query[end+1:][:query[end]]))
	}
	name, wantsA := strings.Join(labels, "."), binary.BigEndian.Uint16(query[end+1:]) == typeA

	// The query's id, the flags of an authoritative answer, and the one question.
	reply := slices.Concat(query[:2], []byte{0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[header:end+5])
	s.mu.Lock()
	defer s.mu.Unlock()
	known := slices.Contains(s.published, name)
	switch {
	case !known:
		reply[3] |= noSuchName
		if s.denials == nil {
			s.denials = map[string]int{}
		}
		if wantsA {
			s.denials[name]++
		}
	case wantsA:
		reply[7] = 1 // One record, which points back at the question's name.
		reply = append(reply, 0xc0, header, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1)
	}
	return reply
}
