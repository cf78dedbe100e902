package admin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

const probeTimeout = 5 * time.Second

var errStuck = errors.New("the server does not respond")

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

func (r *Reporter) ready(ctx context.Context) error {
	if err := r.Server.Works(ctx); err != nil {
		return err
	}
	switch r.Status().Mode {
	case "":
		return errors.New("not serving clients")
	case "read-only":
		return errors.New("no quorum; serving read-only clients")
	}
	return nil
}
