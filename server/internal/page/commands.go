package page

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
	"github.com/zabkeeper/zabkeeper/server/internal/operate"
)

// This file runs the operator's commands for a browser, which so has just the rights that it would have on the
// command line. Only a tree browser that is off takes more away.

const (
	maxContenders  = 20
	changesPerPage = 20
	maxShownData   = 2 << 10
	maxSearch      = 25 * time.Second
)

// command returns a route that calls run with the identities of a client at the sender's address, which has sent
// the query's credentials.
func (p *Page) command(run func(context.Context, *operate.Call, query) (any, error)) route {
	return withQuery(func(ctx context.Context, from netip.Addr, q query) (any, error) {
		credentials := []inspect.Credential{{Scheme: "ip"}}
		for _, secret := range q.Credentials {
			credentials = append(credentials, inspect.Credential{Scheme: "digest", Secret: []byte(secret)})
		}
		caller, err := p.server.Replica.Inspector().Identify(from, nil, credentials)
		if err != nil {
			return nil, err
		}
		if !caller.Served() {
			return nil, inspect.ErrAuthRequired
		}
		return run(ctx, &operate.Call{Caller: caller, From: from}, q)
	})
}

func standing(_ context.Context, call *operate.Call, _ query) (any, error) {
	return map[string]bool{"administrator": call.Caller.Administers()}, nil
}

// mayNameZnodes returns a refusal if the tree browser is off, unless the caller is an administrator.
func (p *Page) mayNameZnodes(call *operate.Call) error {
	if call.Caller.Administers() {
		return nil
	}
	return whyClosed(p.server.Config)
}

// A loadKey has all that a Load depends on. The address is a part of it, because an ACL may name one.
type loadKey struct {
	query       control.TopQuery
	from        netip.Addr
	credentials [sha256.Size]byte
}

func (p *Page) load(_ context.Context, call *operate.Call, q query) (any, error) {
	key, withheld := loadKey{query: control.TopQuery{WindowMs: q.WindowMs, Order: q.Order}}, p.mayNameZnodes(call) != nil
	if !withheld { // Only the paths differ between callers who are no administrators.
		key.from, key.credentials = call.From, sha256.Sum256(fmt.Appendf(nil, "%q", q.Credentials))
	}
	recent := &p.publicLoad
	if call.Caller.Administers() {
		recent = &p.administratorsLoad
	}
	load, err := recent.get(key, func() (control.Load, error) { return p.server.Top(p.running, call, key.query) })
	if withheld {
		load.Paths = []control.PathLoad{}
	}
	return struct {
		control.Load
		PathsWithheld bool `json:"paths_withheld"`
	}{load, withheld}, err
}

func (p *Page) owner(ctx context.Context, call *operate.Call, q query) (any, error) {
	if err := p.mayNameZnodes(call); err != nil {
		return nil, err
	}
	o, err := p.server.Owner(ctx, call, control.OwnerQuery{Path: q.Path, Limit: maxContenders})
	for i := range o.Contenders {
		o.Contenders[i].Data = "" // The tree browser may be off, and shows it otherwise.
	}
	return o, err
}

func (p *Page) history(ctx context.Context, call *operate.Call, q query) (any, error) {
	if err := p.mayNameZnodes(call); err != nil {
		return nil, err
	}
	if err := p.server.Pace(ctx, call); err != nil { // Unlike the load, a history is not shared among browsers.
		return nil, err
	}
	// The admin port would close the connection of a longer search, and the page would take that for silence and ask again.
	limit := min(maxSearch, cmp.Or(p.server.Config.Admin.IdleTimeout, maxSearch)*5/6)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	h, err := p.server.History(ctx, call, control.HistoryQuery{
		Path: q.Path, Recursive: q.Recursive, Until: control.Point{Zxid: q.Until}, Limit: changesPerPage, MaxData: maxShownData,
	})
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("the search of the logs takes longer than %v; `zabkeeper history` waits for it", limit.Round(time.Second))
	}
	if err == nil && whyClosed(p.server.Config) != nil {
		for _, c := range h.Changes {
			for _, z := range []*control.PastZnode{c.Before, c.After} {
				if z != nil {
					z.Data, z.ACL = nil, nil
				}
			}
		}
		h.Notes = append(h.Notes, "The tree browser is off, so the page shows no data and no ACL. `zabkeeper history` does.")
	}
	return struct {
		control.ZnodeHistory
		Administrator bool `json:"administrator"`
	}{h, call.Caller.Administers()}, err
}
