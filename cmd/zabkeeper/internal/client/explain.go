package client

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// meanings are for the library's messages that mislead, or give only a number.
var meanings = map[string]string{
	zk.ErrNoAuth.Error(): "the ACL does not allow it; credentials go in " + AuthVariable + " or --auth-file",
	zk.ErrConnectionClosed.Error(): "the connection was lost, and a write may or may not have been made " +
		"(a server also closes it on a request longer than its jute.maxbuffer)",
	unknown(proto.Unimplemented):            "the server does not implement that (a TTL needs extendedTypesEnabled)",
	unknown(proto.NotReadOnly):              "the server has no quorum, and is read-only",
	unknown(proto.SessionClosedRequireAuth): "the server requires authentication",
	unknown(proto.QuotaExceeded):            "a quota is exceeded",
}

func causeIn(err error) Cause {
	for known, cause := range map[error]Cause{
		zk.ErrNoNode: NoNode, zk.ErrNodeExists: NodeExists, zk.ErrBadVersion: BadVersion, zk.ErrNotEmpty: NotEmpty,
		zk.ErrNoAuth: NoAuth, zk.ErrAuthFailed: NoAuth,
		zk.ErrNoServer: Unreachable, zk.ErrConnectionClosed: ConnectionLoss, zk.ErrSessionExpired: ConnectionLoss,
	} {
		if errors.Is(err, known) {
			return cause
		}
	}
	if _, broke := errors.AsType[*net.OpError](err); broke {
		return ConnectionLoss
	}
	if err.Error() == unknown(proto.SessionClosedRequireAuth) { // The library keeps only the text of a code that it does not know.
		return NoAuth
	}
	return ""
}

func unknown(code proto.Code) string { return fmt.Sprint("unknown error: ", int(code)) }

type explained struct {
	error
	subject string
}

func (e explained) Unwrap() error { return e.error }

func (e explained) Error() string {
	if meaning, ok := meanings[e.error.Error()]; ok {
		return e.subject + ": " + meaning
	}
	return e.subject + ": " + strings.TrimPrefix(e.error.Error(), "zk: ")
}

// Explain puts what an error of the library is about before it. Nil stays nil.
func Explain(subject string, err error) error {
	if err == nil {
		return nil
	}
	return Because(causeIn(err), explained{err, subject})
}
