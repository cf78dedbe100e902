package client

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

var (
	// ErrConnectionLost is the error of a request that got no reply.
	ErrConnectionLost = Because(ConnectionLoss, errors.New("the connection was lost, and a write may or may not have been made "+
		"(a server also closes it on a request longer than its jute.maxbuffer)"))
	// ErrSessionExpired means that the session has ended, and its ephemerals with it.
	ErrSessionExpired = errorOf(proto.SessionExpired)
)

// A refusal is a result code other than OK.
type refusal proto.Code

var refusals = map[proto.Code]struct {
	cause Cause
	text  string
}{
	proto.NoNode:       {NoNode, "node does not exist"},
	proto.NodeExists:   {NodeExists, "node already exists"},
	proto.BadVersion:   {BadVersion, "version conflict"},
	proto.NotEmpty:     {NotEmpty, "node has children"},
	proto.NoAuth:       {NoAuth, "the ACL does not allow it; credentials go in " + AuthVariable + " or --auth-file"},
	proto.AuthFailed:   {NoAuth, "the server does not accept that identity"},
	proto.SessionMoved: {ConnectionLoss, "the session has moved to another server"},

	proto.SessionExpired:           {ConnectionLoss, "the session has expired"},
	proto.SessionClosedRequireAuth: {NoAuth, "the server requires authentication, such as SASL; credentials go in " + AuthVariable + " or --auth-file"},
	proto.Unimplemented:            {"", "the server does not implement that (a TTL needs extendedTypesEnabled)"},
	proto.NotReadOnly:              {"", "the server has no quorum, and is read-only"},
	proto.QuotaExceeded:            {"", "a quota is exceeded"},
	proto.BadArguments:             {"", "invalid arguments"},
	proto.InvalidACL:               {"", "invalid ACL: the server does not know a scheme or an id, or the scheme is auth and you have not logged in"},
	proto.NoChildrenForEphemerals:  {"", "ephemeral nodes may not have children"},
	proto.EphemeralOnLocalSession:  {"", "a local session may not create an ephemeral node"},
	proto.MarshallingError:         {"", "the server could not read the request"},
	proto.NewConfigNoQuorum:        {"", "too few members of the new membership are connected and up to date"},
	proto.ReconfigInProgress:       {"", "another change of the membership is in progress"},
	proto.ReconfigDisabled:         {"", "the membership cannot be changed without reconfigEnabled=true on every member"},
}

func (r refusal) Error() string {
	if known, ok := refusals[proto.Code(r)]; ok {
		return known.text
	}
	return fmt.Sprintf("the server answers with the result code %d", int32(r))
}

func errorOf(code proto.Code) error {
	if code == proto.OK {
		return nil
	}
	return Because(refusals[code].cause, refusal(code))
}

// CodeOf returns the server's result code in err, or OK if there is none. It tells apart the refusals that have no Cause.
func CodeOf(err error) proto.Code {
	r, _ := errors.AsType[refusal](err)
	return proto.Code(r)
}

type explained struct {
	error
	subject string
}

func (e *explained) Unwrap() error { return e.error }

// Error quotes a path that could control a terminal.
func (e *explained) Error() string {
	subject := e.subject
	if strings.ContainsFunc(subject, func(r rune) bool { return !strconv.IsPrint(r) }) {
		subject = strconv.Quote(subject)
	}
	return subject + ": " + e.error.Error()
}

// Explain makes an error a message about subject, such as a path, in place of any subject that it had. It returns
// nil for nil.
func Explain(subject string, err error) error {
	if err == nil {
		return nil
	}
	if earlier, ok := err.(*explained); ok { //nolint:errorlint // The subject of an error that is wrapped further must stay.
		err = earlier.error
	}
	return &explained{err, subject}
}
