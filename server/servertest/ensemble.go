package servertest

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"
)

const (
	// On loopback a member sees another's failure at once, so long limits do not slow a test.
	ensembleDefaults = "initLimit=100\nsyncLimit=50\nstandaloneEnabled=false"

	patience = 30 * time.Second
)

// An Ensemble is several Servers that replicate one tree. Stop, restart or cut
// off any of them, then call Wait.
type Ensemble struct {
	t        testing.TB
	settings []string
	servers  []*Server
	lines    []string
}

// StartEnsemble returns an Ensemble of voters that all serve, and stops it when
// the test ends. The settings are as for Start.
func StartEnsemble(t testing.TB, voters int, settings ...string) *Ensemble {
	t.Helper()
	return StartEnsembleWithObservers(t, voters, 0, settings...)
}

// StartEnsembleWithObservers is StartEnsemble with observers after the voters.
func StartEnsembleWithObservers(t testing.TB, voters, observers int, settings ...string) *Ensemble {
	t.Helper()
	e := &Ensemble{t: t, settings: settings}
	for i := range voters + observers {
		e.enrol(i >= voters)
	}
	for i := range e.servers {
		e.launch(i)
	}
	e.Wait()
	return e
}

func (e *Ensemble) enrol(observer bool) {
	e.t.Helper()
	s, role := newServer(e.t), "participant"
	if observer {
		role = "observer"
	}
	e.servers = append(e.servers, s)
	e.lines = append(e.lines,
		fmt.Sprintf("server.%d=127.0.0.1:%d:%d:%s;%s", len(e.servers), reservePort(e.t), reservePort(e.t), role, s.addr))
}

func (e *Ensemble) launch(i int) {
	e.t.Helper()
	s := e.servers[i]
	s.writeFile("myid", strconv.Itoa(i+1))
	s.configure(slices.Concat([]string{ensembleDefaults}, e.lines, e.settings))
	s.start()
}

// Join starts one more server, which follows without a vote, and returns it with
// the line that a reconfig needs to make it a voter.
func (e *Ensemble) Join() (s *Server, line string) {
	e.t.Helper()
	e.enrol(false)
	last := len(e.servers) - 1
	e.launch(last)
	return e.servers[last], e.lines[last]
}

// Servers returns the members. The one at index i has the id i+1.
func (e *Ensemble) Servers() []*Server { return slices.Clone(e.servers) }

// Addrs returns where each member takes clients.
func (e *Ensemble) Addrs() []string {
	addrs := make([]string, len(e.servers))
	for i, s := range e.servers {
		addrs[i] = s.Addr()
	}
	return addrs
}

// CutOff ends all traffic between a member and the others, across restarts,
// until Rejoin. Clients can still reach it.
func (e *Ensemble) CutOff(s *Server) { s.isolate(true) }

// Rejoin undoes CutOff.
func (e *Ensemble) Rejoin(s *Server) { s.isolate(false) }

func (s *Server) isolate(on bool) {
	s.isolated = on
	if s.running != nil {
		s.running.Isolate(on)
	}
}

// Leader waits as Wait does, and returns the member that leads.
func (e *Ensemble) Leader() *Server {
	e.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if leader := e.agreedLeader(); leader != nil {
			return leader
		}
	}
	e.t.Fatalf("servertest: waited %v for every member to serve under one leader", patience)
	return nil
}

// Wait waits until every member that is running and not cut off serves under
// one running leader.
func (e *Ensemble) Wait() {
	e.t.Helper()
	e.Leader()
}

func (e *Ensemble) agreedLeader() *Server {
	var leader, epoch int64
	for _, s := range e.servers {
		if !s.reachable() {
			continue
		}
		itsLeader, itsEpoch, ok := s.running.Leader()
		if !ok || leader != 0 && (itsLeader != leader || itsEpoch != epoch) {
			return nil
		}
		leader, epoch = itsLeader, itsEpoch
	}
	if leader == 0 || !e.servers[leader-1].reachable() {
		return nil
	}
	return e.servers[leader-1]
}

func (s *Server) reachable() bool { return s.running != nil && !s.isolated }

// ExpireSession is Server.ExpireSession, called on whichever member is able to end the session.
func (e *Ensemble) ExpireSession(id int64) {
	e.t.Helper()
	e.Wait()
	if !slices.ContainsFunc(e.servers, func(s *Server) bool { return s.reachable() && s.running.ExpireSession(id) }) {
		e.t.Fatalf("servertest: no running server has session %#x", id)
	}
}
