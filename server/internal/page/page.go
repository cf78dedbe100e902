// Package page serves the status page: its files, and the JSON that it reads. That JSON changes with
// the page, and other programs must not rely on it.
package page

import (
	"crypto/rand"
	"embed"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/internal/admin"
)

//go:embed static
var static embed.FS

// The policy requires trusted types and allows none, so the browser itself refuses to turn any text
// into markup or script.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// A Page is the status page of one server.
type Page struct {
	server   *admin.Reporter
	run      string // random for each run, so that a browser can tell that the server has restarted
	history  history
	sessions sessions
}

// Mount adds the page to the admin port's routes. It registers each path and no whole subtree, because
// admin.commandURL may put the commands anywhere.
func Mount(mux *http.ServeMux, server *admin.Reporter) *Page {
	p := &Page{server: server, run: rand.Text()}
	handle := func(pattern string, h http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
			w.Header().Set("Cache-Control", "no-store")
			h(w, r)
		})
	}
	handle("GET /{$}", file("index.html"))
	files, _ := static.ReadDir("static") // The directory is embedded, so this cannot fail.
	for _, f := range files {
		handle("GET /page/"+f.Name(), file(f.Name()))
	}
	handle("GET /page/status", p.status)
	handle("GET /page/sessions", p.busiest)
	handle("POST /page/znode", p.browse(readZnode))
	handle("POST /page/children", p.browse(readChildren))
	return p
}

func file(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(name, ".svg") {
			// The icons are cached, because the tab needs its warning icon just when the server cannot
			// send it.
			w.Header().Set("Cache-Control", "max-age=31536000")
		}
		http.ServeFileFS(w, r, static, "static/"+name)
	}
}

func reply(w http.ResponseWriter, answer any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // Only the connection can fail.
}
