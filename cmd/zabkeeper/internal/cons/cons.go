// Package cons finds out what Apache tells of its sessions, with the four-letter words cons and dump.
package cons

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// A Connection is a line of cons. Its Client has no identities.
type Connection struct {
	Client    *control.Client
	TimeoutMs int64
}

var consLine = regexp.MustCompile(`^ \S*/(\S+):(\d+)\[\d+\]\(.*\bsid=(0x[0-9a-f]+),.*\best=(\d+),to=(\d+)`)

func parseCons(answer string, member int64, into map[string]Connection) {
	for line := range strings.Lines(answer) {
		m := consLine.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		address := m[1] + ":" + m[2]
		if host, err := netip.ParseAddr(strings.Trim(m[1], "[]")); err == nil && host.Is6() {
			address = "[" + host.String() + "]:" + m[2]
		}
		since, _ := strconv.ParseInt(m[4], 10, 64) // Both are digits.
		timeout, _ := strconv.ParseInt(m[5], 10, 64)
		into[m[3]] = Connection{&control.Client{Session: m[3], Member: member, Address: address, Since: time.UnixMilli(since).UTC()}, timeout}
	}
}

// A Survey is what the members that lack control connections have told.
type Survey struct {
	Connections map[string]Connection // By session.
	Unseen      []control.Unseen      // Each reason says what is still missing.
	Complete    bool                  // Every member's connections are known.

	target    client.Target
	addresses []string // Those of the members that were asked.
}

// Take asks those among the unseen members that are Apache.
func Take(ctx context.Context, t client.Target, unseen []control.Unseen) Survey {
	if !slices.ContainsFunc(unseen, func(u control.Unseen) bool { return u.Lacks }) {
		return Survey{Unseen: unseen, Complete: len(unseen) == 0}
	}
	members, err := t.Members(ctx)
	return take(ctx, t, members, err, slices.Clone(unseen))
}

// TakeAll asks every member of an ensemble that has only Apache.
func TakeAll(ctx context.Context, t client.Target) (Survey, error) {
	members, err := t.Members(ctx)
	var unseen []control.Unseen
	for id := range members {
		unseen = append(unseen, control.Unseen{ID: id, Reason: "is Apache or an earlier release", Lacks: true})
	}
	slices.SortFunc(unseen, func(a, b control.Unseen) int { return int(a.ID - b.ID) })
	return take(ctx, t, members, nil, unseen), err
}

func take(ctx context.Context, t client.Target, members map[int64]string, failure error, unseen []control.Unseen) Survey {
	s := Survey{Connections: map[string]Connection{}, Unseen: unseen, Complete: true, target: t}
	answers, errs := make([]string, len(unseen)), make([]error, len(unseen))
	var asking sync.WaitGroup
	for i, u := range unseen {
		if addr := members[u.ID]; u.Lacks && addr != "" {
			s.addresses = append(s.addresses, addr)
			asking.Go(func() { answers[i], errs[i] = s.ask(ctx, addr, "cons") })
		} else if errs[i] = failure; failure == nil {
			errs[i] = errors.New("its client address is unknown")
		}
	}
	asking.Wait()
	for i := range unseen {
		u := &unseen[i]
		s.Complete = s.Complete && errs[i] == nil
		switch _, unreachable := errors.AsType[net.Error](errs[i]); {
		case errs[i] == nil:
			u.Reason += ", so only its clients' addresses are known"
			parseCons(answers[i], u.ID, s.Connections)
		case !u.Lacks:
		case unreachable && failure == nil:
			u.Reason, u.Lacks = fmt.Sprintf("does not answer (%v)", errs[i]), false
		default:
			u.Reason += fmt.Sprintf(", and does not tell its clients' addresses (%v)", errs[i])
		}
	}
	return s
}

func (s *Survey) ask(ctx context.Context, addr, word string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, s.target.Timeout)
	defer cancel()
	return s.target.Dial.Ask(ctx, addr, word)
}

// Update returns where a session is now, given what ZabKeeper's members have recorded, which may be nil.
func (s *Survey) Update(session string, recorded *control.Client) *control.Client {
	c, found := s.Connections[session]
	if !found {
		return recorded
	}
	if recorded != nil {
		c.Client.Opened = recorded.Opened
	}
	return c.Client
}

// Dump returns the number of ephemerals of each session that any member's dump lists, or nil if none allows that word.
func (s *Survey) Dump(ctx context.Context) map[string]int {
	for _, addr := range s.addresses {
		if answer, err := s.ask(ctx, addr, "dump"); err == nil {
			return parseDump(answer)
		}
	}
	return nil
}

// dumpedSession matches a session as the leader lists it, as any other member does, and as the owner of ephemerals.
var dumpedSession = regexp.MustCompile(`^(?:\t(0x[0-9a-f]+)|(0x[0-9a-f]+)(?:\t\d+ms|:))\n`)

func parseDump(answer string) map[string]int {
	answer, _, _ = strings.Cut(answer, "\nConnections dump:\n")
	ephemerals, owner := map[string]int{}, ""
	for line := range strings.Lines(answer + "\n") {
		if m := dumpedSession.FindStringSubmatch(line); m != nil {
			owner = m[1] + m[2]
			ephemerals[owner] += 0
		} else if strings.HasPrefix(line, "\t/") && owner != "" {
			ephemerals[owner]++
		}
	}
	return ephemerals
}
