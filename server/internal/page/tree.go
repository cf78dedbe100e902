package page

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
)

// A listing ends at whichever limit it reaches first. Bytes are limited too, because one path can
// take a megabyte.
const (
	maxChildren     = 100
	maxListingBytes = 256 << 10
)

// browse returns a route that reads the tree with the identities of the query's sender.
func (p *Page) browse(read func(context.Context, inspect.Visitor, query) (any, error)) route {
	open := withQuery(func(ctx context.Context, from netip.Addr, q query) (any, error) {
		visitor, err := p.server.Replica.Inspector().Visit(from, q.Credentials)
		if err != nil {
			return nil, err
		}
		return read(ctx, visitor, q)
	})
	return func(r *http.Request) (any, error) {
		if err := whyClosed(p.server.Config); err != nil {
			return nil, err
		}
		return open(r)
	}
}

// whyClosed returns the reason why the tree browser is closed to everyone, or nil if it is open.
func whyClosed(c *config.Config) error {
	switch {
	case !c.Admin.TreeBrowser:
		return errors.New("the tree browser is off; admin.page.treeBrowser=true turns it on")
	case c.NeedsCertificates():
		// The TLS handshake is then the required authentication, and the tree browser makes no such
		// handshake.
		return errors.New("this server takes only clients with a certificate, and the tree browser has none")
	}
	return nil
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

func readZnode(_ context.Context, v inspect.Visitor, q query) (any, error) {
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

func readChildren(ctx context.Context, v inspect.Visitor, q query) (any, error) {
	names, err := v.Children(ctx, q.Path, q.Range, maxChildren+1)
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
