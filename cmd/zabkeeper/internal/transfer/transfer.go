// Package transfer asks a leader, on its admin port, to hand over to another member.
package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/adminport"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// Done describes a transfer that has succeeded.
type Done = control.Transferred

// notLeader marks the answer of a member that has done nothing, so that another may be asked.
type notLeader struct{ error }

// AskAny tries the admin ports in turn, until it finds the leader's. It waits for the outcome.
func AskAny(ctx context.Context, admins []string, caller adminport.Caller, to int64) (Done, error) {
	var answered, unreached []error
	for _, caller.Admin = range admins {
		done, err := ask(ctx, caller, to)
		if _, wrongMember := errors.AsType[notLeader](err); wrongMember {
			answered = append(answered, fmt.Errorf("%s: %w", caller.Admin, err))
		} else if client.CauseOf(err) == client.Unreachable {
			unreached = append(unreached, err)
		} else {
			return done, err
		}
	}
	return Done{}, errors.Join(append(answered, unreached...)...)
}

func ask(ctx context.Context, caller adminport.Caller, to int64) (Done, error) {
	if err := caller.Check(); err != nil {
		return Done{}, err
	}
	response, err := caller.Call(ctx, http.MethodPost, fmt.Sprint("transfer_leader?to=", to))
	switch socket, isSocket := errors.AsType[*net.OpError](err); {
	case isSocket && socket.Op == "dial":
		return Done{}, client.Because(client.Unreachable, fmt.Errorf("cannot reach the admin server at %s: %w; --admin names another address", caller.Admin, socket))
	case err != nil && ctx.Err() != nil:
		return Done{}, client.Because(client.ConnectionLoss, fmt.Errorf("the transfer may still happen: %w", context.Cause(ctx)))
	case err != nil:
		return Done{}, client.Because(client.ConnectionLoss, err)
	}
	defer response.Body.Close()
	var answer struct {
		Done
		Command, Error string
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&answer)
	quoted := strconv.Quote(answer.Error) // A server's text must not act on the terminal.
	refusal := errors.New(quoted[1 : len(quoted)-1])
	switch {
	case response.StatusCode == http.StatusBadRequest && err != nil && caller.DialTLS == nil:
		return Done{}, fmt.Errorf("%s answered with status 400; a port with admin.forceHttps needs --tls", caller.Admin)
	case err != nil, answer.Command != "transfer_leader", answer.Error != "" && response.StatusCode == http.StatusOK:
		return Done{}, fmt.Errorf("%s has no command to move the leadership: it is Apache, an older ZabKeeper, or no admin server", caller.Admin)
	case adminport.Denied(response):
		return Done{}, client.Because(client.NoAuth, fmt.Errorf("%w; give the identity in %s or --auth-file", refusal, client.AuthVariable))
	case response.StatusCode == http.StatusMisdirectedRequest:
		return Done{}, notLeader{refusal}
	case response.StatusCode != http.StatusOK:
		return Done{}, refusal
	}
	return answer.Done, nil
}
