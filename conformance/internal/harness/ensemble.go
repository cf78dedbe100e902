package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An Ensemble is a list of servers that name each other in their zoo.cfg. The server at index i has myid i+1.
type Ensemble []*Server

// NewEnsemble writes the files of n participants under dir, but does not start them. The caller must Close it.
func NewEnsemble(dir string, n int, cfg Config) (Ensemble, error) {
	e, err := newServers(dir, n, cfg)
	if err != nil {
		return nil, err
	}
	if err := e.enlist(func(_, s *Server) string { return s.line("127.0.0.1", "participant") }); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func newServers(dir string, n int, cfg Config) (e Ensemble, err error) {
	for id := 1; id <= n; id++ {
		s, err := New(filepath.Join(dir, strconv.Itoa(id)), cfg)
		if err != nil {
			e.Close()
			return nil, err
		}
		e = append(e, s)
	}
	return e, nil
}

// enlist gives each server its myid, its quorum and election ports, and the server lines that it is to see.
func (e Ensemble) enlist(line func(viewer, s *Server) string) error {
	for i, s := range e {
		s.ID = i + 1
		quorum, err1 := s.reserve()
		election, err2 := s.reserve()
		err3 := os.WriteFile(filepath.Join(s.DataDir, "myid"), fmt.Appendln(nil, s.ID), 0o644)
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
		s.quorumPort, s.electionPort = quorum.Number, election.Number
	}
	for _, viewer := range e {
		for _, s := range e {
			if err := viewer.Configure(line(viewer, s)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Server) line(host, role string) string {
	return fmt.Sprintf("server.%d=%s:%d:%d:%s;%s", s.ID, host, s.quorumPort, s.electionPort, role, s.Addr)
}

// Without returns the members other than those given.
func (e Ensemble) Without(gone ...*Server) Ensemble {
	return slices.DeleteFunc(slices.Clone(e), func(s *Server) bool { return slices.Contains(gone, s) })
}

// Start starts member i as kinds[i], and waits until they all serve. Members beyond the last kind stay down.
func (e Ensemble) Start(kinds ...Kind) error {
	for i, kind := range kinds {
		if err := e[i].Launch(kind); err != nil {
			return err
		}
	}
	for i := range kinds {
		if err := e[i].AwaitServing(); err != nil {
			return err
		}
	}
	return nil
}

// ConnectString returns the client addresses of all members, separated by commas.
func (e Ensemble) ConnectString() string {
	addrs := make([]string, len(e))
	for i, s := range e {
		addrs[i] = s.Addr
	}
	return strings.Join(addrs, ",")
}

// Close closes every member.
func (e Ensemble) Close() {
	for _, s := range e {
		s.Close()
	}
}
