// Package pod is what a pod of a StatefulSet does by itself: it works out its id and its server lines, begins an
// ensemble or joins one, and takes up changed secrets. It reads files and asks servers. Only Register calls Kubernetes.
package pod

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

const (
	// ordinalMark stands for a pod's ordinal in a Set's Line.
	ordinalMark = "{n}"
	// maxID is the highest id that fits into the top byte of a session's id, and leaves room for TTL nodes.
	maxID = 254
)

// A Set is one StatefulSet. Its pods are told apart by their index, which is 0 for the first.
type Set struct {
	Line                  string // What follows "server.N=" for each pod.
	FirstOrdinal, FirstID int
}

// A Layout names the pods of an ensemble. It has no Observers if their Line is empty.
type Layout struct{ Voters, Observers Set }

func (s Set) parse(index int) (quorum.Server, error) {
	line := strings.ReplaceAll(s.Line, ordinalMark, strconv.Itoa(s.FirstOrdinal+index))
	m, err := quorum.FromProperties(map[string]string{"server." + strconv.Itoa(s.FirstID+index): line})
	if err != nil {
		return quorum.Server{}, fmt.Errorf("%q: %w", s.Line, err)
	}
	return m.Servers()[0], nil
}

// server is for a Set that has passed check, and an index that has passed Layout.holds.
func (s Set) server(index int) quorum.Server {
	server, _ := s.parse(index)
	return server
}

func (s Set) first(n int) (servers []quorum.Server) {
	for index := range n {
		servers = append(servers, s.server(index))
	}
	return servers
}

func (s Set) check(observer bool) error {
	server, err := s.parse(0)
	switch {
	case s.FirstID < 0 || s.FirstID > maxID || s.FirstOrdinal < 0:
		return fmt.Errorf("a first id must be from 0 to %d, and a first ordinal must not be negative", maxID)
	case err != nil:
		return err
	case !strings.Contains(s.Line, ordinalMark) || server.ClientPort == 0:
		return fmt.Errorf("%q needs %s for the pod's ordinal, and a client port, as in zk-%[2]s.zk-headless:2888:3888;2181", s.Line, ordinalMark)
	case server.Observer != observer:
		return fmt.Errorf("%q: the observers' line must have :observer after its election port, and the voters' must not", s.Line)
	}
	return nil
}

// Check returns what is wrong with a Layout.
func (l Layout) Check() error {
	if l.Observers.Line == "" {
		return l.Voters.check(false)
	}
	if l.Observers.FirstID <= l.Voters.FirstID {
		return errors.New("the first observer's id must be above those of the voters")
	}
	return errors.Join(l.Voters.check(false), l.Observers.check(true))
}

func (l Layout) set(observer bool) Set {
	if observer {
		return l.Observers
	}
	return l.Voters
}

// holds returns an error if the Layout has no ids for so many pods.
func (l Layout) holds(size Size) error {
	end := maxID + 1
	if l.Observers.Line != "" {
		end = l.Observers.FirstID
	}
	switch {
	case size.Replicas < 1 || size.Observers < 0:
		return errors.New("an ensemble needs at least 1 replica, and no number may be negative")
	case size.Replicas > end-l.Voters.FirstID:
		return fmt.Errorf("the ids from %d to %d are too few for %d voters", l.Voters.FirstID, end-1, size.Replicas)
	case size.Observers > 0 && l.Observers.Line == "":
		return errors.New("observers need --observer-line")
	case size.Observers > maxID+1-l.Observers.FirstID:
		return fmt.Errorf("the ids from %d to %d are too few for %d observers", l.Observers.FirstID, maxID, size.Observers)
	}
	return nil
}

// isSurplus reports whether a member is a pod that an ensemble of that size does not have. A server that
// somebody has added by hand is none. The domain is left out, since an earlier chart may have spelt it otherwise.
func (l Layout) isSurplus(member quorum.Server, size Size) bool {
	set := l.set(member.Observer)
	index := int(member.ID) - set.FirstID
	if set.Line == "" || index < size.of(member.Observer) {
		return false
	}
	pod, err := set.parse(index)
	return err == nil && podName(pod) == podName(member)
}

func podName(s quorum.Server) string {
	name, _, _ := strings.Cut(s.Addresses[0].Host, ".")
	return strings.ToLower(name)
}

// A Size is how many pods are wanted. It comes in a file, because a pod's template must not change with it.
type Size struct {
	Replicas  int `json:"replicas"`
	Observers int `json:"observers"`
}

func (s Size) of(observer bool) int {
	if observer {
		return s.Observers
	}
	return s.Replicas
}

func (l Layout) readSize(file string) (size Size, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return size, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&size); err == nil {
		err = l.holds(size)
	}
	if err != nil {
		return size, fmt.Errorf("%s: %w", file, err)
	}
	return size, nil
}
