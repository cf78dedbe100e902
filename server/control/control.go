// Package control is the protocol in which the operator's commands talk to a running server, and in which the members
// ask each other on their behalf. It is shared by the server and by cmd/zabkeeper, and its Go names are not stable.
//
// A control connection carries lines of JSON. The caller sends any number of Requests that log in, and then one
// command. Each is answered by Replies, of which the last has a result or an error. It has no session, so it works
// without a quorum. To close it interrupts the command.
package control

import (
	"encoding/json"
	"fmt"
	"time"
)

// Word is the four-letter word that turns a connection to the client port into a control connection. The server
// echoes it. Apache closes the connection instead.
const Word = "zabc"

const (
	// MaxRequest is the most bytes in a Request. The largest is a Kerberos ticket.
	MaxRequest = 128 << 10
	// MaxReply is the most bytes in one Reply. A longer answer is sent as Data.
	MaxReply = 256 << 20
	// KeepAlive is how often a server that is at work sends a Reply, so that a caller can tell it from one that hangs.
	KeepAlive = 250 * time.Millisecond
)

// A Request is a step of the login, or a command with its parameters.
type Request struct {
	Command string          `json:"command"`
	Params  json.RawMessage `json:"params,omitempty"`
}

// A Reply has at most one field. One that has none only shows that the server is at work.
type Reply struct {
	Progress *Progress       `json:"progress,omitempty"`
	Data     []byte          `json:"data,omitempty"` // The next part of a stream, such as a backup.
	Result   json.RawMessage `json:"result,omitempty"`
	Error    *Error          `json:"error,omitempty"`
}

// Progress says how far a long command has got.
type Progress struct {
	Stage string `json:"stage"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"` // 0 if it is unknown.
}

// A Code is a kind of failure. Those that the command line also has are spelt as there.
type Code string

// The codes.
const (
	Failure        Code = "failure"
	NoAuth         Code = "no_auth"
	NoNode         Code = "no_node"
	UnknownCommand Code = "unknown_command"
)

// An Error is a server's refusal, or the failure of a command.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// Unseen names a member that an answer about the ensemble does not cover.
type Unseen struct {
	ID     int64  `json:"id"`
	Reason string `json:"reason"` // It completes "Server 2 …".
	// Lacks is true if the member runs, but takes no control connections. It is then Apache, or an earlier release.
	Lacks bool `json:"lacks_control"`
}

// StaleCause says why a result is marked as stale.
const StaleCause = "the member that answers has no quorum or lags behind its leader, so its tree may be out of date"
