package harness

import (
	"flag"
	"slices"
	"testing"
)

// SubjectFlag defines the flag -subject, which runs a package's tests on another kind of server. It returns a function
// that gives the flag's value.
func SubjectFlag() func() Kind {
	kind := flag.String("subject", string(ZabKeeper), "the kind of server under test")
	return func() Kind { return Kind(*kind) }
}

// Cluster is running servers as a client sees them. It lets the same test run on a standalone server and on an ensemble.
type Cluster struct {
	Connect string // the connect string
	// Crash ends every client's connection by killing the servers, and returns when clients are served again.
	Crash func()
}

// Deploy starts new servers of the given kind.
type Deploy func(*testing.T, Kind, Config) Cluster

func standalone(t *testing.T, kind Kind, cfg Config) Cluster {
	s := Serve(t, kind, cfg)
	return Cluster{Connect: s.Addr, Crash: func() {
		s.Kill()
		Check(t, s.Start(kind))
	}}
}

// ThreeServers is the Deploy that starts an ensemble of three.
func ThreeServers(t *testing.T, kind Kind, cfg Config) Cluster {
	e := ServeEnsemble(t, cfg, kind, kind, kind)
	return Cluster{Connect: e.ConnectString(), Crash: func() { Check(t, e.CrashAll(kind)) }}
}

// CrashAll kills each of three members, and starts them again under another leader. To kill only the leader would not do, since
// ZabKeeper's followers keep their clients through that.
func (e Ensemble) CrashAll(kind Kind) error {
	old, err := e.Leader()
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(e), func(s *Server) bool { return s == old })
	// All are frozen first, or a client could resume its session on a member that is about to be killed.
	for _, s := range e {
		if err := s.Freeze(); err != nil {
			return err
		}
	}
	for _, s := range e {
		s.Kill()
	}
	if err := others.Start(kind, kind); err != nil {
		return err
	}
	return old.Start(kind)
}

// OnOneAndThree runs a test on a standalone server and on an ensemble of three, in parallel.
func OnOneAndThree(t *testing.T, test func(*testing.T, Deploy)) {
	for name, deploy := range map[string]Deploy{"standalone": standalone, "ensemble": ThreeServers} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, deploy)
		})
	}
}
