package harness

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/proxy"
)

// A Network is an ensemble whose members reach each other only through proxies, so that the links between them can be
// cut or slowed. Clients reach every member directly. It needs Linux, where all of 127.0.0.0/8 is loopback.
//
//	n := harness.ServeNetwork(t, harness.Config{}, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
//	leader, err := n.Leader()
//	n.Isolate(leader)
//	_, err = n.Without(leader).Leader()
//	n.Heal()
//
// A cut is silent. Bytes and closes wait until Heal, as TCP would go on sending them, and a new connection is accepted
// by the proxy but reaches nobody until then.
type Network struct {
	Ensemble

	observerMasterPort int
	valves             map[route]*proxy.Valve   // holds all that one member sends to another, whichever of them dialed
	proxies            map[route][]*proxy.Proxy // what one member dials to reach another
}

// learnerRetries is how long Apache's Learner dials again when it is refused by a new leader that does not listen yet.
// A proxy has accepted by then, so it must do that in the learner's place. A close would end the election for initLimit.
const learnerRetries = 400 * time.Millisecond

type route struct{ from, to *Server }

func routes(senders, receivers Ensemble) (all []route) {
	for _, from := range senders {
		for _, to := range receivers.Without(from) {
			all = append(all, route{from, to})
		}
	}
	return all
}

// NewNetwork writes the files of the voters, and after them the observers, under dir. It does not start them. The
// caller must Close it.
func NewNetwork(dir string, voters, observers int, cfg Config) (*Network, error) {
	e, err := newServers(dir, voters+observers, cfg)
	if err != nil {
		return nil, err
	}
	return Join(e, observers)
}

// PrepareNetwork is NewNetwork for a test.
func PrepareNetwork(t testing.TB, voters, observers int, cfg Config) *Network {
	t.Helper()
	n, err := NewNetwork(t.TempDir(), voters, observers, cfg)
	Check(t, err)
	t.Cleanup(n.Close)
	for _, s := range n.Ensemble {
		cleanUp(t, s)
	}
	return n
}

// ServeNetwork is PrepareNetwork and Start, with one voter of each kind given.
func ServeNetwork(t testing.TB, cfg Config, kinds ...Kind) *Network {
	t.Helper()
	n := PrepareNetwork(t, len(kinds), 0, cfg)
	Check(t, n.Start(kinds...))
	return n
}

// Join makes a Network of at most nine servers from New, of which the last few are observers. The servers belong to the
// Network from then on, and an error closes them.
func Join(e Ensemble, observers int) (*Network, error) {
	n := &Network{Ensemble: e, valves: map[route]*proxy.Valve{}, proxies: map[route][]*proxy.Proxy{}}
	if err := n.layOut(len(e) - observers); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Network) layOut(voters int) error {
	if len(n.Ensemble) > 9 {
		return errors.New("a network has at most nine members, because an id must be one digit of an address")
	}
	err := n.enlist(func(viewer, s *Server) string {
		if s.ID > voters {
			return n.Line(viewer, s, "observer")
		}
		return n.Line(viewer, s, "participant")
	})
	if err != nil {
		return err
	}
	port, err := n.Ensemble[0].reserve()
	if err != nil {
		return err
	}
	n.observerMasterPort = port.Number
	for _, r := range routes(n.Ensemble, n.Ensemble) {
		n.valves[r] = proxy.NewValve()
	}
	for r := range n.valves {
		for _, port := range []int{r.to.quorumPort, r.to.electionPort, n.observerMasterPort} {
			near, far := fmt.Sprint(host(r.from, r.to), ":", port), fmt.Sprint(host(r.to, r.to), ":", port)
			out := n.way(r.from, r.to)
			if port == r.to.quorumPort {
				out.Redial = learnerRetries
			}
			p, err := proxy.Listen(near, far, out, n.way(r.to, r.from))
			if err != nil {
				return err
			}
			n.proxies[r] = append(n.proxies[r], p)
		}
	}
	return nil
}

func (n *Network) way(from, to *Server) proxy.Way {
	return proxy.Way{Valve: n.valves[route{from, to}], Editor: func() func([]byte) { return translator(to.ID) }}
}

// Line returns the server line of s as it has to appear in the configuration of viewer, or in a reconfig sent to viewer.
func (n *Network) Line(viewer, s *Server, role string) string { return s.line(host(viewer, s), role) }

// UseObserverMasters has the observers learn from any voter, from the members' next start.
func (n *Network) UseObserverMasters() error {
	var err error
	for _, s := range n.Ensemble {
		err = errors.Join(err, s.Configure(fmt.Sprint("observerMasterPort=", n.observerMasterPort)))
	}
	return err
}

// Mute holds back everything that the senders send to the receivers. The other direction goes on.
func (n *Network) Mute(senders, receivers Ensemble) {
	for _, r := range routes(senders, receivers) {
		n.valves[r].Shut()
	}
}

// Split cuts the links between two groups in both directions.
func (n *Network) Split(a, b Ensemble) {
	n.Mute(a, b)
	n.Mute(b, a)
}

// Isolate cuts a member off from all others.
func (n *Network) Isolate(s *Server) { n.Split(Ensemble{s}, n.Ensemble) }

// Reset closes the connections that the callers have dialed to the others. Across a cut, only the callers see the close.
func (n *Network) Reset(callers, others Ensemble) {
	for _, r := range routes(callers, others) {
		for _, p := range n.proxies[r] {
			p.Break()
		}
	}
}

// Heal ends every cut, and delivers what was held back. A delay stays.
func (n *Network) Heal() {
	for _, v := range n.valves {
		v.Open()
	}
}

// Delay gives every link this round-trip time, half of it in each direction. Zero ends the delay.
func (n *Network) Delay(roundTrip time.Duration) {
	for _, v := range n.valves {
		v.Delay(roundTrip / 2)
	}
}

// Close closes every member and stops the proxies.
func (n *Network) Close() {
	n.Ensemble.Close()
	for _, proxies := range n.proxies {
		for _, p := range proxies {
			p.Close()
		}
	}
}
