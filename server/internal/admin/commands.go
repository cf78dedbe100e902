package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
)

// An object is a JSON object.
type object = map[string]any

// A command is a route under admin.commandURL.
type command struct {
	names string // the primary name, then the aliases; the last is the four-letter word, if there is one
	run   func(*call) (object, error)
	needs needs
}

// needs is the set of conditions under which a command or a word runs.
type needs int

const (
	needsQuorum      needs = 1 << iota // The server must be serving.
	needsCaller                        // The answer depends on who asks.
	needsIdentity                      // The caller must state an identity, which a web page cannot make a browser do.
	needsRoot                          // The caller must state an identity that has every permission on /.
	needsReadAll                       // The caller must be able to read every znode, unless the word is in the whitelist.
	needsChangeAll                     // The caller must have every permission on every znode, with the same exception.
	needsPost                          // The method must be POST.
	needsListingLock                   // The answer is long, and is built under Reporter.listing.
)

// A call is one request for a command.
type call struct {
	*Reporter
	w      http.ResponseWriter
	req    *http.Request
	status metrics.Status
	caller *inspect.Caller // nil unless the command depends on who asks
	hidden int             // how many paths were left out of the answer
}

// A refusal is an error with an HTTP status. Any other error is sent with status 200, as by Apache's
// Commands.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

// errAnswered says that a command has written its own response.
var errAnswered = errors.New("answered")

func (r *Reporter) serveCommand(w http.ResponseWriter, req *http.Request) {
	name, ok := strings.CutPrefix(req.URL.Path, r.Config.Admin.CommandURL+"/")
	switch {
	case req.URL.Path == r.Config.Admin.CommandURL, ok && name == "":
		r.listCommands(w)
	case ok:
		(&call{Reporter: r, w: w, req: req, status: r.Status()}).dispatch(name)
	default:
		http.NotFound(w, req)
	}
}

func (r *Reporter) listCommands(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	for _, c := range commands {
		name := strings.Fields(c.names)[0]
		_, _ = fmt.Fprintf(w, "<a href=\"%s/%s\">%[2]s</a>\n<br/>\n", html.EscapeString(r.Config.Admin.CommandURL), name)
	}
}

func (c *call) dispatch(name string) {
	if c.status.Mode == "" && c.status.Ensemble && c.status.Peer.Role == zab.Leading {
		c.status.Mode = "leader" // With leaderServes=no, only the client port refuses to serve.
	}
	i := slices.IndexFunc(commands, func(c command) bool { return slices.Contains(strings.Fields(c.names), name) })
	if i < 0 {
		c.respond(name, nil, refuse(http.StatusOK, "Unknown command: %s", name))
		return
	}
	if err := c.admit(commands[i]); err != nil {
		c.respond(name, nil, err)
		return
	}
	if fields, err := c.run(commands[i]); !errors.Is(err, errAnswered) {
		c.respond(strings.Fields(commands[i].names)[0], fields, err)
	}
}

func (c *call) run(command command) (object, error) {
	if command.needs&needsListingLock != 0 {
		c.listing.Lock()
		defer c.listing.Unlock()
	}
	return command.run(c)
}

func (c *call) admit(command command) error {
	n, methods := command.needs, []string{http.MethodGet, http.MethodHead}
	if n&needsPost != 0 {
		methods = []string{http.MethodPost}
	}
	switch {
	case !slices.Contains(methods, c.req.Method):
		c.w.Header().Set("Allow", strings.Join(methods, ", "))
		return refuse(http.StatusMethodNotAllowed, "this command takes %s", methods[0])
	case n&needsQuorum != 0 && c.status.Mode == "":
		return refuse(http.StatusOK, "%s", strings.TrimSpace(notServing))
	}
	return c.authorize(command)
}

func (c *call) respond(name string, fields object, err error) {
	status := http.StatusOK
	if fields == nil {
		fields = object{}
	}
	fields["command"], fields["error"] = name, nil
	if err != nil {
		fields["error"] = err.Error()
	}
	if c.hidden > 0 {
		fields["hidden_paths"] = c.hidden
	}
	if r, ok := errors.AsType[refusal](err); ok {
		status = r.status
	}
	text, err := json.MarshalIndent(fields, "", "  ")
	if err != nil {
		http.Error(c.w, err.Error(), http.StatusInternalServerError)
		return
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	_, _ = c.stream().Write(spaceColons(text))
}

// spaceColons puts a space between each key and its colon, as Apache's JsonOutputter does. Health
// checks use grep to look for `"error" : null`.
func spaceColons(indented []byte) []byte {
	spaced := make([]byte, 0, len(indented)+len(indented)/8)
	for line := range bytes.Lines(indented) {
		end := bytes.IndexByte(line, '"') + 1
		for ; end > 0 && line[end] != '"'; end++ {
			if line[end] == '\\' {
				end++
			}
		}
		if end > 0 && line[end+1] == ':' {
			spaced, line = append(append(spaced, line[:end+1]...), ' '), line[end+1:]
		}
		spaced = append(spaced, line...)
	}
	return append(spaced, '\n')
}
