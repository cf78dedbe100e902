//go:build conformance

package nemesis

import (
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/proxy"
)

// Each member has its own loopback address, and its server lines put the whole ensemble on that address. The member
// listens there on its own two ports. The other members' ports on that address are proxies, so the links between any
// two members can be cut.
//
// A reconfig gives all members the same server lines, which would bypass the proxies. So the proxies translate the
// address wherever it appears in the stream, as a NAT does for FTP. That is safe because no checksum between peers
// covers the address.
const hostPrefix = "127.77.0."

func (m *member) host() string { return fmt.Sprint(hostPrefix, m.id) }

// translator returns a function that replaces every member's address in a stream with the address of the member with
// this id. The id must be a single digit.
func translator(id int) func([]byte) {
	matched := 0
	return func(chunk []byte) {
		for i, b := range chunk {
			switch {
			case matched == len(hostPrefix):
				chunk[i], matched = byte('0'+id), 0
			case b == hostPrefix[matched]:
				matched++
			case b == hostPrefix[0]:
				matched = 1
			default:
				matched = 0
			}
		}
	}
}

type route struct{ from, to *member }

type network struct {
	valves  map[route]*proxy.Valve   // holds all that one member sends to another, whichever of them dialed
	proxies map[route][]*proxy.Proxy // what one member dials to reach another
}

func newNetwork(t *testing.T, members []*member) *network {
	n := &network{map[route]*proxy.Valve{}, map[route][]*proxy.Proxy{}}
	for _, r := range routes(members, members) {
		n.valves[r] = proxy.NewValve()
	}
	way := func(from, to *member) proxy.Way {
		return proxy.Way{Valve: n.valves[route{from, to}], Editor: func() func([]byte) { return translator(to.id) }}
	}
	for r := range n.valves {
		for _, port := range []int{r.to.quorumPort, r.to.electionPort} {
			near, far := fmt.Sprint(r.from.host(), ":", port), fmt.Sprint(r.to.host(), ":", port)
			n.proxies[r] = append(n.proxies[r], proxy.Serve(t, near, far, way(r.from, r.to), way(r.to, r.from)))
		}
	}
	return n
}

func routes(senders, receivers []*member) (all []route) {
	for _, from := range senders {
		for _, to := range without(receivers, from) {
			all = append(all, route{from, to})
		}
	}
	return all
}

// mute holds back everything that the senders send to the receivers, until heal is called.
func (n *network) mute(senders, receivers []*member) {
	for _, r := range routes(senders, receivers) {
		n.valves[r].Shut()
	}
}

func (n *network) split(a, b []*member) {
	n.mute(a, b)
	n.mute(b, a)
}

// reset closes the connections that the callers have dialed to the other members. Only the callers see the close at
// once.
func (n *network) reset(callers, others []*member) {
	for _, r := range routes(callers, others) {
		for _, p := range n.proxies[r] {
			p.Break()
		}
	}
}

func (n *network) heal() {
	for _, v := range n.valves {
		v.Open()
	}
}

func TestAnAddressIsTranslatedWhereverTheStreamIsCut(t *testing.T) {
	const sent, want = "1127.77.0.1:5;127.0.0.1:6 127.77.127.77.0.2", "1127.77.0.4:5;127.0.0.1:6 127.77.127.77.0.4"
	for cut := range len(sent) {
		stream, translate := []byte(sent), translator(4)
		translate(stream[:cut])
		translate(stream[cut:])
		if string(stream) != want {
			t.Fatalf("cut at %d: %q", cut, stream)
		}
	}
}
