package client

import "errors"

// A Cause is a kind of failure that a script may act on.
type Cause string

// These are the causes. Most are named after ZooKeeper's result codes.
const (
	NoNode         Cause = "no_node"
	NoAuth         Cause = "no_auth"
	NodeExists     Cause = "node_exists"
	BadVersion     Cause = "bad_version"
	NotEmpty       Cause = "not_empty"
	Unreachable    Cause = "unreachable"     // Nothing was sent.
	ConnectionLoss Cause = "connection_loss" // A write may have been made.
)

type caused struct {
	error
	cause Cause
}

func (c caused) Unwrap() error { return c.error }

// Because attaches a cause to an error, and leaves the error's text as it is.
func Because(cause Cause, err error) error { return caused{err, cause} }

// CauseOf returns the first cause in err, or "".
func CauseOf(err error) Cause {
	c, _ := errors.AsType[caused](err)
	return c.cause
}
