package survey

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// An Asker holds the options for connecting to servers.
type Asker struct {
	Dial    word.Dialer
	Secure  bool          // Dial uses TLS. The membership does not list the secure ports.
	Timeout time.Duration // For each question.
	Login   client.Login  // For a session, or a server that demands it.
	Fsyncs  bool          // Ask mntr for those of a member that tells nothing better.
}

func (a Asker) ask(ctx context.Context, addr, name string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	return a.Dial.Ask(ctx, addr, name)
}

func (a Asker) srvr(ctx context.Context, addr string) (word.Srvr, error) {
	answer, err := a.ask(ctx, addr, "srvr")
	if err != nil {
		return word.Srvr{}, err
	}
	return word.ParseSrvr(answer)
}

// An identity is what a server reports about its place in an ensemble.
type identity struct {
	addr       string
	id         *quorum.ServerID
	lowByte    bool // The id is known only modulo 256.
	membership *quorum.Membership
	told       *control.EnsembleStatus // Nil unless it is ZabKeeper.
	err        error                   // Why there is no membership.
}

// is reports whether the server has said that it is this member.
func (i identity) is(id quorum.ServerID) bool {
	if i.lowByte {
		id &= 0xff
	}
	return i.id != nil && *i.id == id
}

// identify asks a server for its id and the membership: on a control connection, or else with the word conf. If the
// whitelist forbids that word, it opens a session instead.
func (a Asker) identify(ctx context.Context, addr string) identity {
	i := identity{addr: addr}
	s, err := a.srvr(ctx, addr)
	if s.Implementation == "ZabKeeper" || errors.Is(err, word.ErrNotServing) { // Apache would log a warning.
		if i.told = a.askEnsemble(ctx, addr); i.told != nil && i.told.Standalone {
			return i
		} else if i.told != nil {
			i.id = new(quorum.ServerID(i.told.Server))
			i.membership, i.err = quorum.Parse(i.told.Membership)
			return i
		}
	}
	i.err = err
	if err != nil || s.Mode == standalone {
		return i
	}
	var text string
	if conf, err := a.ask(ctx, addr, "conf"); err != nil {
		i.lowByte = true
		i.id, text, i.err = a.readConfig(ctx, addr)
		if i.err != nil {
			i.err = fmt.Errorf("%w; %w", err, i.err)
			return i
		}
	} else {
		if id, err := strconv.ParseInt(word.Fields(conf, "=")["serverId"], 10, 64); err == nil {
			i.id = new(quorum.ServerID(id))
		}
		_, text, _ = strings.Cut(conf, "membership: \n")
	}
	i.membership, i.err = quorum.Parse(text)
	return i
}

// readConfig opens a session and reads the membership from /zookeeper/config. It takes the
// server's id from the top byte of the session's id.
func (a Asker) readConfig(ctx context.Context, addr string) (id *quorum.ServerID, text string, err error) {
	c, err := a.target(a.Login, addr).Open(ctx)
	if err != nil {
		return nil, "", err
	}
	defer c.Close()
	id = new(quorum.ServerID(uint64(c.SessionID()) >> 56))
	text, err = c.Config()
	return id, text, err
}

// askSafety asks for what Apache's words do not show, such as what a member is waiting for. Only ZabKeeper
// answers this word.
func (a Asker) askSafety(ctx context.Context, m *Member) {
	answer, err := a.ask(ctx, m.Address, "zabk")
	fields := word.Fields(answer, "=")
	m.Waiting, m.passwords = fields["waiting"], fields["session_passwords"]
	m.secretSessions, _ = strconv.Atoi(fields["secret_sessions"])
	m.own, m.ownIsLate = fields, errors.Is(err, context.DeadlineExceeded)
}

// measure asks a member for its current state, and fills in m.
func (a Asker) measure(ctx context.Context, m *Member) {
	s, err := a.srvr(ctx, m.Address)
	switch {
	case errors.Is(err, word.ErrNotServing):
		m.Role, m.Error = notServing, "it runs, but is in no quorum"
		a.askSafety(ctx, m)
		return
	case err != nil:
		m.Role, m.Error = unreachable, err.Error()
		return
	}
	m.Role, m.Implementation, m.Version, m.Zxid, m.zxid = s.Mode, s.Implementation, s.Version, s.Zxid.String(), s.Zxid
	m.Connections, m.Latency = &s.Connections, &s.Latency
	if s.Implementation == "ZabKeeper" {
		a.askSafety(ctx, m)
	}
	if cons, err := a.ask(ctx, m.Address, "cons"); err == nil {
		m.Sessions = new(strings.Count(cons, ",sid=0x"))
	}
	if m.Role != leader && !a.Fsyncs {
		return
	}
	answer, _ := a.ask(ctx, m.Address, "mntr") // Without an answer, the followers' own reports are trusted.
	mntr := word.Fields(answer, "\t")
	if n, err := strconv.ParseFloat(mntr["zk_synced_followers"], 64); err == nil {
		m.syncedFollowers = new(int(n))
	}
	count, countErr := strconv.ParseInt(mntr["zk_cnt_fsynctime"], 10, 64)
	if worst, err := strconv.ParseInt(mntr["zk_max_fsynctime"], 10, 64); err == nil && countErr == nil && a.Fsyncs {
		m.FsyncTotals = &FsyncTotals{count, float64(worst)}
	}
}
