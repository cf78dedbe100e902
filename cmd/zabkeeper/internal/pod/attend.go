package pod

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/reconfig"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server"
	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file is what a pod does while its server runs. It asks that server as any administrator would.

const (
	interval    = 500 * time.Millisecond
	callTimeout = 5 * time.Second
	// changeWait is how long a reconfig is watched. Whatever becomes of it, the next round sees the outcome.
	changeWait = time.Second
	// absenceLimit is how long a member that is no longer wanted must be away before the leader removes it. The leader's
	// file may be the one that is late. Then a pod is removed that is only restarting, and it joins again.
	absenceLimit = 5 * time.Second
)

// Attend looks after a server until ctx ends. It returns earlier if the server is to be stopped, and started from a new Load.
func (p *Pod) Attend(ctx context.Context, s *server.Server) {
	absentSince, hasSeenEnsemble := map[quorum.ServerID]time.Time{}, false
	for tick := time.Tick(interval); ; {
		p.complain("cannot read the passwords, so the old ones stay in force", p.takeUpPasswords(s))
		size, err := p.readSize(p.SizeFile)
		if p.complain("cannot read the wanted size", err); err == nil && size != p.size {
			if p.size = size; p.awaitsAll { // The server asks only those that are in its lines.
				return
			}
		}
		m, err := quorum.Parse(s.Membership())
		p.complain("cannot read the membership", err)
		leader, _, caughtUp := s.Leader()
		if !hasSeenEnsemble && err == nil && (caughtUp || m.Version() != 0) {
			if p.awaitsAll && !caughtUp {
				p.log.Info().Msg("this pod has no data, and waits for the leader of the ensemble that it has heard of. " + startOver)
			}
			err := withdraw(p.config.Storage.DataDir)
			p.complain("cannot remove the permit to begin an ensemble", err)
			p.awaitsAll, hasSeenEnsemble = false, err == nil
		}
		switch {
		case err != nil || !p.config.Ensemble.ReconfigEnabled:
		case p.awaitsAll:
			err := p.checkMayBegin(ctx, s)
			if p.mayBegin = err == nil; p.mayBegin {
				p.log.Warn().Int("pods", p.size.Replicas).Msg("no pod has data, so this one begins a new ensemble")
				return
			}
			p.complain("this pod has no data, and begins no new ensemble yet", err)
		case !caughtUp:
		case leader == int64(p.self.ID):
			p.complain("cannot remove a member that is no longer wanted", p.removeAbsent(ctx, s, m, absentSince))
		default:
			clear(absentSince)
			p.complain("this pod follows without being a member", p.join(ctx, s, m))
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// complain logs an error, unless it is the one that was last logged with that message.
func (p *Pod) complain(message string, err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		delete(p.complaints, message)
	} else if p.complaints[message] != err.Error() {
		p.complaints[message] = err.Error()
		p.log.Warn().Err(err).Msg(message)
	}
}

func (p *Pod) takeUpPasswords(s *server.Server) error {
	passwords, err := p.read(p.ownAdmin)
	if err == nil && !reflect.DeepEqual(&passwords, p.passwords.Load()) {
		p.passwords.Store(&passwords)
		s.Reload()
	}
	return err
}

// checkMayBegin returns nil if no pod has data, and this one has a permit.
func (p *Pod) checkMayBegin(ctx context.Context, s *server.Server) error {
	dataDir := p.config.Storage.DataDir
	switch err := p.checkAllAreNew(ctx, s); {
	case errors.Is(err, errNotNew) && isPermitted(dataDir):
		p.log.Warn().Err(err).Msg("the permit to begin an ensemble is withdrawn")
		if err := withdraw(dataDir); err != nil {
			return err
		}
		_, fault := request(dataDir)
		return errors.Join(err, fault)
	case errors.Is(err, errNotNew):
		return fmt.Errorf("%w. %s", err, startOver)
	case err != nil || isPermitted(dataDir):
		return err
	}
	return fmt.Errorf("no pod has data, and every volume may have been lost; bring the volumes back, restore a backup, "+
		"or begin an empty ensemble with: kubectl exec %s -- zabkeeper pod begin %s", p.Name, dataDir)
}

var errNotNew = errors.New("belongs to an ensemble already")

// checkAllAreNew returns nil if every voter has said that it has no data and knows of no membership, and no observer
// has said otherwise. A quorum would not do: two pods that have lost their volumes look just like two new ones.
func (p *Pod) checkAllAreNew(ctx context.Context, s *server.Server) error {
	t, err := p.target(s)
	if err != nil {
		return err
	}
	var status control.EnsembleStatus
	if err := (&client.Control{Target: t}).Call(ctx, control.Ensemble, nil, &status); err != nil {
		return err
	}
	return allAreNew(status, p.Voters.first(p.size.Replicas))
}

func allAreNew(status control.EnsembleStatus, voters []quorum.Server) error {
	var silent []string
	for _, m := range status.Members {
		if m.Own != nil && (!m.Own.Damaged || m.Own.ConfigVersion != proto.Zxid(0).String()) {
			return fmt.Errorf("server %d %w", m.ID, errNotNew)
		}
	}
	for _, v := range voters {
		if !slices.ContainsFunc(status.Members, func(m control.MemberStatus) bool { return m.ID == int64(v.ID) && m.Own != nil }) {
			silent = append(silent, v.Addresses[0].Host)
		}
	}
	if silent != nil {
		return fmt.Errorf("waiting for %v, which may have data; a first start needs every pod", silent)
	}
	return nil
}

func (p *Pod) join(ctx context.Context, s *server.Server, m *quorum.Membership) error {
	if _, isMember := m.Server(p.self.ID); isMember {
		return nil
	}
	if n := p.size.of(p.Observer); p.index >= n {
		return fmt.Errorf("only the first %d pods are wanted; scale with the chart's replicaCount, and not with kubectl", n)
	}
	t, err := p.target(s)
	if err != nil {
		return err
	}
	change, err := reconfig.Parse(reconfig.Add, p.self.String())
	if err != nil {
		return err
	}
	change.Check = func(c *client.Client) error { return checkLimit(c, p.index, p.Observer) }
	// The first check keeps a change that is bound to fail out of the audit log.
	if err := inSession(ctx, t, change.Check); err != nil {
		return err
	}
	_, err = reconfig.Apply(ctx, t, change, false, changeWait)
	if now, fault := quorum.Parse(s.Membership()); fault == nil {
		if _, isMember := now.Server(p.self.ID); isMember {
			p.log.Info().Stringer("line", p.self).Msg("this pod has joined the ensemble")
			return nil
		}
	}
	return err
}

// removeAbsent finishes a scale-down that Resize has had no part in.
func (p *Pod) removeAbsent(ctx context.Context, s *server.Server, m *quorum.Membership, absentSince map[quorum.ServerID]time.Time) error {
	if len(p.surplus(m, p.size)) == 0 {
		clear(absentSince)
		return nil
	}
	t, err := p.target(s)
	if err != nil {
		return err
	}
	report := reconfig.Survey(ctx, t)
	for _, id := range p.surplus(m, p.size) {
		switch since, wasAbsent := absentSince[id]; {
		case follows(report, id):
			delete(absentSince, id)
		case !wasAbsent:
			absentSince[id] = time.Now()
		case time.Since(since) >= absenceLimit:
			p.log.Info().Int64("id", int64(id)).Msg("removing a member that is absent and no longer wanted")
			delete(absentSince, id)
			_, err := reconfig.Apply(ctx, t, reconfig.Change{Kind: reconfig.Remove, ID: id}, false, changeWait)
			return err
		}
	}
	return nil
}

// target reaches this pod's own server as the administrator, without a name that has to resolve.
func (p *Pod) target(s *server.Server) (t client.Target, err error) {
	c, password := p.config, p.passwords.Load().Super
	credentials := client.Credentials{}
	if users := c.SASL.Server; users != nil && users.KeyTab != "" {
		if credentials, err = client.ReadCredentials(""); err != nil { // Only the operator can name a principal.
			return t, err
		}
	} else if users != nil && users.Users != nil {
		credentials.User = &config.CallerUser{User: "super", Password: password}
	}
	credentials.Digests = []string{"super:" + password}
	t = client.Target{Servers: []string{local(s.Addr())}, Dial: word.Plain, Timeout: callTimeout}
	if t.Login, err = credentials.Login(os.Getenv); err != nil {
		return t, err
	}
	if c.Secure.ClientAddr == "" || !p.TLSOnly && !slices.Contains(c.Auth.EnforceSchemes, "x509") {
		return t, nil
	}
	own, settings := local(c.Secure.ClientAddr), *c.Secure.ClientTLS
	t.Servers, t.Secure = []string{own}, true
	t.Dial = func(ctx context.Context, addr string) (net.Conn, error) {
		settings := settings
		settings.VerifyServerHost = settings.VerifyServerHost && addr != own // No certificate names loopback.
		dial, err := server.SecureDialer(settings)
		if err != nil {
			return nil, err
		}
		return dial(ctx, addr)
	}
	return t, nil
}

// local returns an address at which this pod reaches a port that it listens on.
func local(bound string) string {
	if host, port, _ := net.SplitHostPort(bound); host == "" || net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return bound
}

func inSession(ctx context.Context, t client.Target, work func(*client.Client) error) error {
	c, err := t.Open(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	return work(c)
}
