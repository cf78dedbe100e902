// Package page serves the status page: its files, and the JSON that it reads. That JSON changes with
// the page, and other programs must not rely on it.
package page

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"net/http"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/operate"
)

//go:embed static
var static embed.FS

// The policy requires trusted types and allows none, so the browser itself refuses to turn any text
// into markup or script.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var errLoading = errors.New("loading the data")

// A Page is the status page of one server.
type Page struct {
	server  *operate.Service
	run     string // random for each run, so that a browser can tell that the server has restarted
	samples samples

	// Questions to other members serve many browsers, so they end with the server and not with a request.
	running context.Context
	end     context.CancelFunc
	health  shared[struct{}, control.EnsembleStatus]
	// Administrators have their own answers, so that strangers cannot crowd them out.
	publicLoad, administratorsLoad shared[loadKey, control.Load]
}

func (p *Page) routes() map[string]route {
	return map[string]route{
		"GET /page/status":    p.status,
		"POST /page/standing": p.command(standing),
		"POST /page/load":     p.command(p.load),
		"POST /page/owner":    p.command(p.owner),
		"POST /page/history":  p.command(p.history),
		"POST /page/znode":    p.browse(readZnode),
		"POST /page/children": p.browse(readChildren),
	}
}

// Mount adds the page to the admin port's routes. It registers each path and no whole subtree, because
// admin.commandURL may put the commands anywhere.
func Mount(mux *http.ServeMux, server *operate.Service) *Page {
	p := &Page{server: server, run: rand.Text()}
	p.running, p.end = context.WithCancel(context.Background())
	mountFiles(mux, http.StatusOK)
	for pattern, answer := range p.routes() {
		handle(mux, pattern, answer.serve)
	}
	return p
}

// WhileLoading returns the admin port's routes for the time in which the data is being loaded. A page that is
// opened then says so, and goes on by itself. What is not the page's goes to others.
func WhileLoading(others http.HandlerFunc) http.HandlerFunc {
	mux := http.NewServeMux()
	mux.Handle("/", others)
	mountFiles(mux, http.StatusServiceUnavailable) // A browser shows it all the same, and a probe of / is not misled.
	for pattern := range new(Page).routes() {
		handle(mux, pattern, route(func(*http.Request) (any, error) { return nil, errLoading }).serve)
	}
	return mux.ServeHTTP
}

func handle(mux *http.ServeMux, pattern string, h http.HandlerFunc) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("Cache-Control", "no-store")
		h(w, r)
	})
}

func mountFiles(mux *http.ServeMux, statusOfIndex int) {
	// The files are embedded, so reading them cannot fail.
	index, _ := static.ReadFile("static/index.html")
	files, _ := static.ReadDir("static")
	handle(mux, "GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(statusOfIndex)
		_, _ = w.Write(index)
	})
	for _, f := range files {
		handle(mux, "GET /page/"+f.Name(), func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(f.Name(), ".svg") {
				// The icons are cached, because the tab needs its warning icon just when the server cannot
				// send it.
				w.Header().Set("Cache-Control", "max-age=31536000")
			}
			http.ServeFileFS(w, r, static, "static/"+f.Name())
		})
	}
}
