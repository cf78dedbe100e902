package admin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/view"
)

const probeTimeout = 5 * time.Second

var (
	errStuck   = errors.New("the server does not respond")
	errHolding = errors.New("waiting for a leader")
)

// Routes returns the routes of the admin port.
func (r *Reporter) Routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", probe(r.Server.Works))
	mux.HandleFunc("GET /readyz", probe(r.ready))
	mux.HandleFunc("/", r.serveCommand)
	return mux
}

// Recovering answers every request while the data is being loaded. Only /healthz succeeds.
func Recovering(w http.ResponseWriter, req *http.Request) {
	probe(func(context.Context) error {
		if req.URL.Path == "/healthz" {
			return nil
		}
		return errors.New("loading the data")
	})(w, req)
}

func probe(check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		ctx, cancel := context.WithTimeoutCause(req.Context(), probeTimeout, errStuck)
		defer cancel()
		if err := check(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}

// ready waits while the member holds its connections, as a new client does. Otherwise an election that no client
// notices could take every member out of a load balancer at once.
func (r *Reporter) ready(ctx context.Context) error {
	if err := r.Server.Works(ctx); err != nil {
		return err
	}
	for giveUp := time.Now().Add(probeTimeout / 2); ; time.Sleep(outcomePoll) {
		verdict := make(chan error, 1)
		if err := r.Server.Call(ctx, func() { verdict <- r.readyNow() }); err != nil {
			return err
		}
		// It answers before the probe's time is up, which would read as a replica that is stuck.
		if err := <-verdict; !errors.Is(err, errHolding) || time.Now().After(giveUp) {
			return err
		}
	}
}

// readyNow is for the replica's goroutine.
func (r *Reporter) readyNow() error {
	switch mode, clients := r.Replica.Inspector().View.Mode(), r.Replica.Frontend(); {
	case mode == view.NotServing && clients.IsHolding():
		return errHolding
	case mode == view.NotServing:
		return errors.New("not serving clients")
	case mode == view.ReadOnly:
		return errors.New("no quorum; serving read-only clients")
	case !clients.Admits(false):
		return errors.New("stopping")
	case r.isOutsider():
		return errors.New("not in the membership")
	}
	return nil
}

// isOutsider reports whether this server has yet to be added, or has been removed. A rollout must not count it as a
// member that is back, and new clients should not go to one that is about to be stopped.
func (r *Reporter) isOutsider() bool {
	_, isMember := r.Replica.Membership().Server(r.Config.ID)
	return !r.Config.Standalone && !isMember
}
