// Package operate carries out the operator's commands that need a server's help, for the command line and the status page.
//
// A command comes from a caller, whose rights it must check. For what only another member knows or can do, it sends
// that member a question. Members trust each other, so a question checks no rights.
package operate

import (
	"context"
	"encoding/json"
	"net"

	"golang.org/x/sync/singleflight"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/admin"
	"github.com/zabkeeper/zabkeeper/server/internal/clients"
	"github.com/zabkeeper/zabkeeper/server/internal/history"
	"github.com/zabkeeper/zabkeeper/server/internal/sasl"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Peers reaches the other members. transport.Transport describes its methods.
type Peers interface {
	DialControl(context.Context, quorum.ServerID) (net.Conn, error)
	OffersControl(quorum.ServerID) (offers, known bool)
}

// A Service answers the commands and questions that reach one server. Any goroutine may use it.
type Service struct {
	*admin.Reporter
	Record *clients.Record
	Peers  Peers        // Nil on a standalone server.
	SASL   *sasl.Server // Nil without SASL for clients.
	Upkeep Upkeep

	ownerTurns           turns
	callers              callers
	refusals             refusals
	copyRefusals         refusals // Apart, so that a failed copy cannot make a command take a member for Apache.
	topTurns, usageTurns turns
	historyTurns         history.Turns
	surveys              singleflight.Group
	frozen               frozenTrees
	verifyTurns          turns
	paceTurns            turns
}

// A handler answers a command or a question. It must return soon after ctx has ended.
type handler func(s *Service, ctx context.Context, call *Call, params json.RawMessage) (any, error)

// handle makes a handler of a method that has its own types of parameters and result.
func handle[P, R any](method func(*Service, context.Context, *Call, P) (R, error)) handler {
	return func(s *Service, ctx context.Context, call *Call, encoded json.RawMessage) (any, error) {
		params, err := decode[P](encoded)
		if err != nil {
			return nil, err
		}
		return method(s, ctx, call, params)
	}
}

func decode[P any](encoded json.RawMessage) (params P, err error) {
	if encoded != nil {
		if err := json.Unmarshal(encoded, &params); err != nil {
			return params, control.Errorf(control.Failure, "malformed parameters: %v", err)
		}
	}
	return params, nil
}

// isStale reports whether this member is in no quorum, so that its tree may be out of date.
func (s *Service) isStale() bool { return s.Status().Peer.Role < zab.Leading }

func (s *Service) whoAmI(_ context.Context, call *Call, _ struct{}) (control.Standing, error) {
	return control.Standing{
		Server: int64(s.Config.ID), Host: call.From.String(), Administrator: call.Caller.Administers(),
		Identities: clients.Names(call.Caller.IDs(), s.Replica.Secret()),
	}, nil
}
