package page

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
)

const maxQueryBytes = 4 << 20

// The decoder's own error is not shown, because it could quote a password.
var errBadQuery = errors.New("the query is not a JSON object of at most 4 MiB")

// A route answers one kind of request with what is to be sent as JSON.
type route func(*http.Request) (any, error)

// serve wraps the answer or the refusal in an object. By that the page tells both from whatever a proxy sends in
// the server's place, which may have any status.
func (answer route) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	found, err := answer(r)
	reply := map[string]any{"answer": found}
	if err != nil {
		w.WriteHeader(statusOf(err))
		reply = map[string]any{"refusal": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(reply) // Only the connection can fail.
}

// statusOf returns 503 for just those refusals after which the page should try again by itself.
func statusOf(err error) int {
	coded, _ := errors.AsType[*control.Error](err)
	switch {
	case errors.Is(err, errBadQuery):
		return http.StatusBadRequest
	case errors.Is(err, inspect.ErrNotServing), errors.Is(err, errLoading), errors.Is(err, errPending):
		return http.StatusServiceUnavailable
	case errors.Is(err, inspect.ErrNoNode), coded != nil && coded.Code == control.NoNode:
		return http.StatusNotFound
	}
	return http.StatusForbidden
}

// A query is the body of a POST, so that no credential is ever in a URL.
type query struct {
	Credentials []string // user:password
	Path        string
	inspect.Range

	// These are for the load.
	WindowMs int64
	Order    string

	// These are for the history.
	Recursive bool
	Until     string // A zxid.
}

func withQuery(answer func(context.Context, netip.Addr, query) (any, error)) route {
	return func(r *http.Request) (any, error) {
		var q query
		if json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxQueryBytes)).Decode(&q) != nil {
			return nil, errBadQuery
		}
		from, _ := netip.ParseAddrPort(r.RemoteAddr) // A zero address matches no ACL.
		return answer(r.Context(), from.Addr(), q)
	}
}
