package page

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
)

const (
	maxQueryBytes = 4 << 20

	// A listing ends at whichever limit it reaches first. Bytes are limited too, because one path can
	// take a megabyte.
	maxChildren     = 100
	maxListingBytes = 256 << 10
)

// A query is the body of a POST, so that no credential is ever in a URL.
type query struct {
	Path        string
	Credentials []string // user:password
	inspect.Range
}

// browse returns a handler that answers a query with the result of read. It reads with the identities
// of the query's sender.
func (p *Page) browse(read func(inspect.Visitor, query) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if why := whyClosed(p.server.Config); why != "" {
			http.Error(w, why, http.StatusForbidden)
			return
		}
		var q query
		if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxQueryBytes)).Decode(&q) != nil {
			// The decoder's error is not shown, because it could quote a password.
			http.Error(w, "the query is not a JSON object of at most 4 MiB", http.StatusBadRequest)
			return
		}
		from, _ := netip.ParseAddrPort(r.RemoteAddr) // A zero address matches no ACL.
		visitor, err := p.server.Replica.Inspector().Visit(from.Addr(), q.Credentials)
		var found any
		if err == nil {
			found, err = read(visitor, q)
		}
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		reply(w, found)
	}
}

// whyClosed returns the reason why the tree browser is closed to everyone, or "" if it is open.
func whyClosed(c *config.Config) string {
	switch {
	case !c.Admin.TreeBrowser:
		return "the tree browser is off; admin.page.treeBrowser=true turns it on"
	case c.NeedsCertificates():
		// The TLS handshake is then the required authentication, and the tree browser makes no such
		// handshake.
		return "this server takes only clients with a certificate, and the tree browser has none"
	}
	return ""
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, inspect.ErrNotServing):
		return http.StatusServiceUnavailable
	case errors.Is(err, inspect.ErrNoNode):
		return http.StatusNotFound
	}
	return http.StatusForbidden
}

type znode struct {
	Stat     stat       `json:"stat"`
	ACL      []aclEntry `json:"acl"`
	Readable bool       `json:"readable"`
	Data     []byte     `json:"data"`
}

// A stat has its 64-bit ids as text, because a JavaScript number would round them.
type stat struct {
	Czxid          string `json:"czxid"`
	Ctime          int64  `json:"ctime"`
	Mzxid          string `json:"mzxid"`
	Mtime          int64  `json:"mtime"`
	Pzxid          string `json:"pzxid"`
	Version        int32  `json:"version"`
	Cversion       int32  `json:"cversion"`
	Aversion       int32  `json:"aversion"`
	EphemeralOwner string `json:"ephemeralOwner"`
	DataLength     int32  `json:"dataLength"`
	NumChildren    int32  `json:"numChildren"`
}

type aclEntry struct {
	Scheme string      `json:"scheme"`
	ID     string      `json:"id"`
	Perms  proto.Perms `json:"perms"`
}

func readZnode(v inspect.Visitor, q query) (any, error) {
	z, err := v.Get(q.Path)
	s := &z.Stat
	found := znode{Readable: z.Readable, Data: z.Data, ACL: []aclEntry{}, Stat: stat{
		Czxid: s.Czxid.String(), Mzxid: s.Mzxid.String(), Pzxid: s.Pzxid.String(), Ctime: s.Ctime, Mtime: s.Mtime,
		Version: s.Version, Cversion: s.Cversion, Aversion: s.Aversion,
		EphemeralOwner: s.EphemeralOwner.String(), DataLength: s.DataLength, NumChildren: s.NumChildren,
	}}
	for _, entry := range z.ACL {
		found.ACL = append(found.ACL, aclEntry{entry.ID.Scheme, entry.ID.ID, entry.Perms})
	}
	return found, err
}

type listing struct {
	Children []child `json:"children"`
	More     bool    `json:"more"`
}

// A child shows only its name, unless its own ACL lets the caller read it.
type child struct {
	Name        string `json:"name"`
	Locked      bool   `json:"locked,omitempty"`
	Ephemeral   bool   `json:"ephemeral,omitempty"`
	NumChildren int32  `json:"numChildren,omitempty"`
	DataLength  int32  `json:"dataLength,omitempty"`
}

func readChildren(v inspect.Visitor, q query) (any, error) {
	names, err := v.Children(q.Path, q.Range, maxChildren+1)
	found, size := listing{Children: []child{}}, 0
	for i, name := range names {
		found.More = i == maxChildren || size > maxListingBytes
		if found.More {
			break
		}
		path := strings.TrimSuffix(q.Path, "/") + "/" + name
		size += len(path)
		s, err := v.Exists(path)
		found.Children = append(found.Children, child{
			Name: name, Locked: errors.Is(err, inspect.ErrNoAuth),
			Ephemeral: s.EphemeralOwner != 0, NumChildren: s.NumChildren, DataLength: s.DataLength,
		})
	}
	return found, err
}
