package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// An Ensemble is a list of servers that name each other in their zoo.cfg. The server at index i has myid i+1.
type Ensemble []*Server

// NewEnsemble writes the files of n participants under dir, but does not start them. The caller must Close it.
func NewEnsemble(dir string, n int, cfg Config) (e Ensemble, err error) {
	defer func() {
		if err != nil {
			e.Close()
		}
	}()
	var lines []string
	for id := 1; id <= n; id++ {
		s, err := New(filepath.Join(dir, strconv.Itoa(id)), cfg)
		if err != nil {
			return e, err
		}
		e = append(e, s)
		line, err := s.enlist(id)
		if err != nil {
			return e, err
		}
		lines = append(lines, line)
	}
	for _, s := range e {
		if err := s.Configure(lines...); err != nil {
			return e, err
		}
	}
	return e, nil
}

// enlist writes the server's myid, reserves its quorum and election ports, and returns its server line.
func (s *Server) enlist(id int) (string, error) {
	quorum, err1 := s.reserve()
	election, err2 := s.reserve()
	err3 := os.WriteFile(filepath.Join(s.DataDir, "myid"), fmt.Appendln(nil, id), 0o644)
	if err := errors.Join(err1, err2, err3); err != nil {
		return "", err
	}
	return fmt.Sprintf("server.%d=%s:%d:participant;%s", id, quorum.Addr(), election.Number, s.Addr), nil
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
