package operate

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/sasl"
)

// This file serves the control connections of the client port. A caller logs in as a client would, and so has
// exactly a client's identities.

// maxCallers bounds the control connections of callers that are no administrators, or have not shown it yet.
const maxCallers = 64

// callers holds those connections, oldest first. A new one ends the oldest, so that strangers cannot keep an
// administrator out.
type callers struct {
	sync.Mutex
	open []*exchange
}

func (c *callers) add(x *exchange) {
	c.Lock()
	defer c.Unlock()
	if len(c.open) == maxCallers {
		c.open[0].end()
		c.open = slices.Delete(c.open, 0, 1)
	}
	c.open = append(c.open, x)
}

func (c *callers) remove(x *exchange) {
	c.Lock()
	defer c.Unlock()
	c.open = slices.DeleteFunc(c.open, func(other *exchange) bool { return other == x })
}

// callerInterval is the least time between two commands of callers that are no administrators. Most commands connect to each
// member, and a flood would use up the ports from which this one must reach them for an election.
const callerInterval = 20 * time.Millisecond

// Pace waits until a command may begin. An administrator's may at once, and so may a question.
func (s *Service) Pace(ctx context.Context, call *Call) error {
	if call.Caller == nil || call.Caller.Administers() {
		return nil
	}
	done, err := s.paceTurns.take(ctx, false)
	if err == nil {
		time.AfterFunc(callerInterval, done)
	}
	return err
}

// A login is a caller's identities while it adds to them.
type login struct {
	from netip.Addr
	ids  []proto.ID
	sasl *sasl.Acceptor
}

// ServeCaller implements cnxn.Options.Control.
func (s *Service) ServeCaller(ctx context.Context, conn net.Conn, from netip.Addr, ids []proto.ID) {
	x := newExchange(ctx, conn)
	defer x.bind()()
	s.callers.add(x)
	defer s.callers.remove(x)
	if _, err := io.WriteString(conn, control.Word); err != nil {
		return
	}
	l := login{from: from, ids: ids}
	for {
		switch q, ok := x.next(); {
		case !ok:
			return
		case q.Command == control.Auth:
			if !x.finish(nil, s.authenticate(&l, q)) {
				return
			}
		case q.Command == control.SASL:
			if !x.finish(s.stepSASL(&l, q)) {
				return
			}
		default:
			s.runCommand(x, &l, q)
			return
		}
	}
}

func (s *Service) runCommand(x *exchange, l *login, q control.Request) {
	call := &Call{Caller: s.Replica.Inspector().CallerWith(l.ids), From: l.from}
	if !call.Caller.Served() {
		x.finish(nil, control.Errorf(control.NoAuth, "the server requires an authentication that the caller lacks"))
		return
	}
	if call.Caller.Administers() {
		s.callers.remove(x)
	}
	x.run(s, commands, call, q)
}

func (s *Service) authenticate(l *login, q control.Request) error {
	credential, err := decode[control.Credential](q.Params)
	if err != nil {
		return err
	}
	policy := s.Replica.Inspector().Auth
	ids, ok := policy.Authenticate(l.ids, credential.Scheme, credential.Secret)
	if !ok || !policy.Fits(ids) {
		s.Stats.AuthFailed.Add(1)
		return control.Errorf(control.NoAuth, "the server does not accept that identity")
	}
	l.ids = ids
	return nil
}

func (s *Service) stepSASL(l *login, q control.Request) (reply control.Token, err error) {
	sent, err := decode[control.Token](q.Params)
	if err != nil {
		return reply, err
	}
	if s.SASL == nil {
		return reply, control.Errorf(control.NoAuth, "the server has no SASL")
	}
	if l.sasl == nil {
		l.sasl = s.SASL.Accept(l.from)
	}
	token, user, err := l.sasl.Step(sent.Token)
	if err != nil {
		s.Stats.AuthFailed.Add(1)
		s.Log.Warn().Stringer("client", l.from).Err(err).Msg("SASL has failed on a control connection")
		return reply, control.Errorf(control.NoAuth, "the server refuses the SASL login; its log says why")
	}
	if user != "" {
		l.ids = s.Replica.Inspector().Auth.WithSASLUser(l.ids, user)
	}
	return control.Token{Token: token}, nil
}
