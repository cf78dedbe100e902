package shell

import (
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/internal/admin"
	"github.com/zabkeeper/zabkeeper/server/internal/certs"
	"github.com/zabkeeper/zabkeeper/server/internal/page"
)

const (
	scrapeTimeout = 30 * time.Second

	// These hold for each port. HTTP clients must not take the file descriptors that the data needs.
	maxHTTPConnections = 64
	maxHeaderBytes     = 16 << 10
)

// ErrAdminPort marks the failure to start the admin server.
var ErrAdminPort = errors.New("admin port")

// An httpPort answers from the start, so that probes get through a long recovery.
type httpPort struct {
	server http.Server
	addr   net.Addr // Nil if the port is not open.
	routes atomic.Pointer[http.Handler]

	// Without a zoo.cfg, a port on loopback trusts whoever reaches it. A web page could reach it
	// by making its own host name resolve to loopback (DNS rebinding), so other names are refused.
	localOnly bool
}

func (p *httpPort) route(h http.Handler) { p.routes.Store(&h) }

func (p *httpPort) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if p.localOnly && !namesLoopback(r.Host) {
		http.Error(w, "with no zoo.cfg this port answers only to localhost and loopback addresses", http.StatusForbidden)
		return
	}
	(*p.routes.Load()).ServeHTTP(w, r)
}

func namesLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return host == "" || strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func (s *Server) open(p *httpPort, addr string, timeout time.Duration, first http.HandlerFunc) error {
	if addr == "" {
		return nil
	}
	listener, err := net.Listen(s.config.Client.Network(), addr)
	if err != nil {
		return err
	}
	if p == &s.admin {
		listener = s.secureAdmin(listener)
	}
	p.route(first)
	p.localOnly = s.config.File == "" && listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	p.addr, p.server = listener.Addr(), http.Server{
		Handler: p, ReadTimeout: timeout, WriteTimeout: timeout, MaxHeaderBytes: maxHeaderBytes,
		ConnState: limitConnections(maxHTTPConnections), ConnContext: certs.WithConn,
		ErrorLog: stdlog.New(s.log.Sample(&zerolog.BurstSampler{Burst: linesPerMinute, Period: time.Minute}), "", 0),
	}
	s.running.Go(func() { _ = p.server.Serve(listener) })
	return nil
}

// openHTTP opens the metrics port and the admin port. If a default port is taken, the server goes on
// without it, and the cause is returned in missing.
func (s *Server) openHTTP() (missing []error, err error) {
	m, a := &s.config.Metrics, &s.config.Admin
	if err := s.open(&s.metrics, m.Addr, scrapeTimeout, admin.Recovering); err != nil {
		err = fmt.Errorf("metrics port: %w", err)
		if !m.Optional {
			return nil, err
		}
		missing = append(missing, err)
	}
	if err := s.open(&s.admin, a.Addr, a.IdleTimeout, page.WhileLoading(admin.Recovering)); err != nil {
		err = fmt.Errorf("%w: %w; choose another with admin.serverPort, or set admin.enableServer=false", ErrAdminPort, err)
		if !a.Optional {
			return nil, err
		}
		missing = append(missing, err)
	}
	return missing, nil
}

func (s *Server) serveHTTP(reporter *admin.Reporter) {
	s.metrics.route(reporter.MetricsHandler())
	routes := reporter.Routes()
	statusPage := page.Mount(routes, &s.operate)
	s.running.Go(func() { statusPage.Run(s.stopping) })
	s.admin.route(routes)
}

// AdminAddr returns the host and port of the admin server, or "" if there is none.
func (s *Server) AdminAddr() string {
	if s.admin.addr == nil {
		return ""
	}
	return s.admin.addr.String()
}

// limitConnections makes room for a new connection by closing the one that has
// waited longest for a request, so that idle clients cannot keep a probe out.
func limitConnections(limit int) func(net.Conn, http.ConnState) {
	var mu sync.Mutex
	open := map[net.Conn]time.Time{} // When each became idle, or zero while it is being served.
	return func(conn net.Conn, state http.ConnState) {
		mu.Lock()
		defer mu.Unlock()
		_, known := open[conn]
		switch {
		case state == http.StateClosed:
			delete(open, conn)
		case state == http.StateActive && known:
			open[conn] = time.Time{}
		case state == http.StateNew || known:
			open[conn] = time.Now()
		}
		if len(open) <= limit {
			return
		}
		oldest := conn
		for c, since := range open {
			if !since.IsZero() && since.Before(open[oldest]) {
				oldest = c
			}
		}
		delete(open, oldest)
		_ = oldest.Close()
	}
}
