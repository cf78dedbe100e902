package client

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// meaningOf returns a message for an error whose own message misleads or gives only a number.
// It returns "" for any other error.
func meaningOf(err error) string {
	switch {
	case errors.Is(err, zk.ErrNoAuth):
		return "the ACL does not allow it; credentials go in " + AuthVariable + " or --auth-file"
	case errors.Is(err, zk.ErrConnectionClosed):
		return "the connection was lost, and a write may or may not have been made " +
			"(a server also closes it on a request longer than its jute.maxbuffer)"
	}
	return map[proto.Code]string{
		proto.Unimplemented:            "the server does not implement that (a TTL needs extendedTypesEnabled)",
		proto.NotReadOnly:              "the server has no quorum, and is read-only",
		proto.SessionClosedRequireAuth: "the server requires authentication",
		proto.QuotaExceeded:            "a quota is exceeded",
	}[unknownCode(err)]
}

// unknownCode returns the result code in an error for which the library has no variable, or 0.
// It has to read the error's text, because go-zookeeper keeps such a code nowhere else.
func unknownCode(err error) (code proto.Code) {
	_, _ = fmt.Sscanf(err.Error(), "unknown error: %d", &code) // Any other text leaves the code 0.
	return code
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
	if unknownCode(err) == proto.SessionClosedRequireAuth {
		return NoAuth
	}
	return ""
}

type explained struct {
	error
	subject string
}

func (e explained) Unwrap() error { return e.error }

func (e explained) Error() string {
	if meaning := meaningOf(e.error); meaning != "" {
		return e.subject + ": " + meaning
	}
	return e.subject + ": " + strings.TrimPrefix(e.error.Error(), "zk: ")
}

// Explain turns an error of the library into a message about subject, such as a path, and
// attaches its Cause. It returns nil for nil.
func Explain(subject string, err error) error {
	if err == nil {
		return nil
	}
	return Because(causeIn(err), explained{err, subject})
}
