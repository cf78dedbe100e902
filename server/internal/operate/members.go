package operate

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file has the questions between members. Each goes on a connection of its own to the election port, under the
// same TLS and SASL as votes. So it needs no leader, and a long answer holds up no txn.

// memberSilence is how long a member may send nothing, not even control.KeepAlive, before it counts as unseen.
const memberSilence = 2 * time.Second

var errLacksControl = errors.New("is Apache or an earlier release")

// An answer is what one member has said.
type answer[R any] struct {
	ID     quorum.ServerID
	Result R
}

// askAll puts a question to every member at once, and answers it for this one with local. Both lists are in the order of
// the members' ids. A standalone server is its only member.
func askAll[P, R any](
	ctx context.Context, s *Service, question string, local func(context.Context, *Call, P) (R, error), params P,
) (answers []answer[R], unseen []control.Unseen) {
	return askSome(ctx, s, new(Call), s.memberIDs(), question, local, params)
}

// askSome is askAll for the given members. They have the same work, so the first one's progress stands for theirs, and goes to call.
func askSome[P, R any](
	ctx context.Context, s *Service, call *Call, ids []quorum.ServerID, question string, local func(context.Context, *Call, P) (R, error), params P,
) (answers []answer[R], unseen []control.Unseen) {
	results, errs := make([]R, len(ids)), make([]error, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		each := new(Call)
		if i == 0 {
			each.progress = call.progress
		}
		asking.Go(func() { results[i], errs[i] = ask(ctx, s, each, id, question, local, params) })
	}
	asking.Wait()
	unseen = []control.Unseen{}
	for i, id := range ids {
		if errs[i] == nil {
			answers = append(answers, answer[R]{id, results[i]})
		} else {
			unseen = append(unseen, unseenFor(id, errs[i]))
		}
	}
	return answers, unseen
}

// ask puts a question to one member, or answers it with local if that is this one. The member's progress and data go to call.
func ask[P, R any](
	ctx context.Context, s *Service, call *Call, id quorum.ServerID, question string, local func(context.Context, *Call, P) (R, error), params P,
) (result R, err error) {
	if id == s.Config.ID {
		return local(ctx, &Call{Data: call.Data, progress: call.progress}, params)
	}
	conn, err := s.dialMember(ctx, id)
	if err != nil {
		return result, err
	}
	defer conn.Close()
	conn.Progress, conn.Data = call.Progress, call.Data
	err = conn.Call(ctx, question, params, &result)
	return result, err
}

// memberIDs lists the members, and this server even if it is none.
func (s *Service) memberIDs() (ids []quorum.ServerID) {
	if s.Config.Standalone {
		return []quorum.ServerID{s.Config.ID}
	}
	membership := s.Replica.Membership()
	for _, member := range membership.Servers() {
		ids = append(ids, member.ID)
	}
	if _, isMember := membership.Server(s.Config.ID); !isMember {
		ids = append(ids, s.Config.ID)
	}
	return ids
}

// unseenFor describes a member for which ask has returned err.
func unseenFor(id quorum.ServerID, err error) control.Unseen {
	u := control.Unseen{ID: int64(id), Reason: "does not answer (" + err.Error() + ")"}
	switch _, refused := errors.AsType[*control.Error](err); {
	case errors.Is(err, errLacksControl):
		u.Reason, u.Lacks = errLacksControl.Error(), true
	case errors.Is(err, syscall.ECONNREFUSED):
		u.Reason = "is down"
	case refused:
		u.Reason = "cannot tell (" + err.Error() + ")"
	}
	return u
}

func (s *Service) dialMember(ctx context.Context, id quorum.ServerID) (*control.Conn, error) {
	if s.Peers == nil {
		return nil, fmt.Errorf("a standalone server knows no server %d", id)
	}
	began := time.Now()
	offers, known := s.Peers.OffersControl(id)
	if known && !offers || !known && s.refusals.holds(id, began) {
		return nil, errLacksControl
	}
	conn, err := s.introduce(ctx, id)
	if !known && control.IsHangUp(err) {
		s.refusals.note(id, began, refusalMemory)
		return nil, errLacksControl
	}
	return conn, err
}

// introduce returns a connection on which the member has admitted this one.
func (s *Service) introduce(ctx context.Context, id quorum.ServerID) (*control.Conn, error) {
	dialing, cancel := context.WithTimeoutCause(ctx, memberSilence, fmt.Errorf("no connection within %v", memberSilence))
	defer cancel()
	socket, err := s.Peers.DialControl(dialing, id)
	if err != nil {
		return nil, err
	}
	conn := control.NewConn(socket, memberSilence)
	if err := conn.Call(ctx, control.Member, control.Introduction{To: int64(id), Proof: s.proof()}, nil); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// proof is nil while this member has no secret, as under a leader that is Apache.
func (s *Service) proof() []byte {
	secret := s.Replica.Secret()
	if secret == [len(secret)]byte{} {
		return nil
	}
	mac := hmac.New(sha256.New, secret[:])
	mac.Write([]byte("control connection"))
	return mac.Sum(nil)
}

// ServeMember implements transport.Options.Control.
func (s *Service) ServeMember(ctx context.Context, conn net.Conn, from quorum.ServerID, admitted func()) {
	x := newExchange(ctx, conn)
	defer x.bind()()
	if q, ok := x.next(); !ok || !x.finish(nil, s.admitMember(from, q.Command, q.Params)) {
		return
	}
	admitted()
	s.refusals.forget(from, time.Now())
	s.copyRefusals.forget(from, time.Now())
	_ = conn.SetReadDeadline(time.Now().Add(stallLimit))
	if q, ok := x.next(); ok {
		x.run(s, questions, new(Call), q)
	}
}

func (s *Service) admitMember(from quorum.ServerID, command string, params json.RawMessage) error {
	intro, err := decode[control.Introduction](params)
	_, isMember := s.Replica.Membership().Server(from)
	switch proof := s.proof(); {
	case err != nil:
		return err
	case command != control.Member:
		return control.Errorf(control.NoAuth, "server %d did not introduce itself", from)
	case !isMember:
		return control.Errorf(control.NoAuth, "server %d is not in its membership", from)
	case quorum.ServerID(intro.To) != s.Config.ID:
		return fmt.Errorf("its address leads to server %d", s.Config.ID)
	case proof != nil && !hmac.Equal(proof, intro.Proof):
		return control.Errorf(control.NoAuth, "server %d does not have its ensemble's secret", from)
	}
	return nil
}
