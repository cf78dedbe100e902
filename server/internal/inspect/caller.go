package inspect

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/server/replicated"
)

// A Caller asks on the admin port or a control connection, and may have no more of the tree than a client
// with its identities. It is for one request. The ACLs of a whole tree are judged
// with no lock held, so that however many there are, writes go on.
type Caller struct {
	inspector *Inspector
	ids       []proto.ID
	served    bool
	reads     datatree.Authorizer
}

// A Credential is what a client would send in an auth request.
type Credential struct {
	Scheme string
	Secret []byte
}

// Identify returns a Caller with just the identities that the credentials name, or
// ErrAuthFailed. cert may be nil.
func (in *Inspector) Identify(address netip.Addr, cert *x509.Certificate, credentials []Credential) (*Caller, error) {
	var ids []proto.ID
	policy := in.Auth
	for _, c := range credentials {
		if c.Scheme == "ip" {
			ids = append(ids, auth.Initial(address)...)
		} else if c.Scheme == "x509" && cert != nil {
			ids = policy.WithCertificate(ids, cert)
		}
		var ok bool
		if ids, ok = policy.Authenticate(ids, c.Scheme, c.Secret); !ok || !policy.Fits(ids) {
			in.Stats.AuthFailed.Add(1)
			return nil, ErrAuthFailed
		}
	}
	return in.CallerWith(ids), nil
}

// Unidentified returns a Caller with the identities of a client that has sent no
// credentials. cert may be nil.
func (in *Inspector) Unidentified(address netip.Addr, cert *x509.Certificate) *Caller {
	ids := auth.Initial(address)
	if cert != nil {
		ids = in.Auth.WithCertificate(ids, cert)
	}
	return in.CallerWith(ids)
}

// CallerWith returns a Caller with identities that have been proved.
func (in *Inspector) CallerWith(ids []proto.ID) *Caller {
	return &Caller{in, ids, in.Auth.Serves(ids), datatree.Remembering(in.Auth)}
}

// Served reports whether the client port would take the Caller's requests. If not, it may do nothing.
func (c *Caller) Served() bool { return c.served }

// OwnsRoot reports whether the Caller has every permission on the root.
func (c *Caller) OwnsRoot() bool {
	in := c.inspector
	return c.served && in.Auth.AllowsAll(c.ids, view.Read(in.View, func() []proto.ACL {
		if !in.View.HasTree() {
			return unknownACL
		}
		root, _ := in.View.Tree().Get("/")
		return root.ACL()
	}))
}

// Administers reports whether the Caller may give orders to the ensemble, such as to move its leader.
func (c *Caller) Administers() bool {
	in := c.inspector
	if in.Auth.Administers(c.ids, unknownACL) { // The super user does not wait for the lock, which a replica that is stuck may hold.
		return c.served
	}
	acl := view.Read(in.View, func() []proto.ACL {
		config := in.View.Tree().Config()
		return config.ACL()
	})
	return c.served && in.Auth.Administers(c.ids, acl)
}

// Names returns the Caller's identities as the audit log shows them.
func (c *Caller) Names() string { return c.inspector.Auth.Names(c.ids) }

// Reaches reports whether the Caller could find a path by listing its way down from the root.
func (c *Caller) Reaches(path string) (allowed, exists bool) {
	if !c.served {
		return false, false
	}
	shard := c.inspector.View.Shard(0)
	shard.RLock()
	defer shard.RUnlock()
	if !c.inspector.View.HasTree() && !c.inspector.Auth.AllowsReading(c.ids, unknownACL) {
		return false, false
	}
	return c.inspector.View.Tree().Reaches(c.reads, c.ids, path)
}

func (c *Caller) each(allows func([]proto.ID, []proto.ACL) bool, acls ...[]proto.ACL) bool {
	return c.served && !slices.ContainsFunc(acls, func(acl []proto.ACL) bool { return !allows(c.ids, acl) })
}

// ReadsAll reports whether the Caller may read every znode.
func (c *Caller) ReadsAll() bool {
	acls := c.inspector.ACLs()
	return c.each(c.inspector.Auth.AllowsReading, append(acls.Others, acls.Config)...)
}

// ChangesAll reports whether the Caller has every permission on every znode but /zookeeper/config.
func (c *Caller) ChangesAll() bool { return c.changesAll(c.inspector.ACLs()) }

func (c *Caller) changesAll(acls datatree.ACLs) bool {
	return c.each(c.inspector.Auth.AllowsAll, acls.Others...)
}

// CopiesAll reports whether the Caller may have all the data and ACLs of a tree with these ACLs.
func (c *Caller) CopiesAll(acls datatree.ACLs) bool {
	allows := c.inspector.Auth.AllowsCopying
	return c.each(allows, acls.Config) && c.each(allows, acls.Others...)
}

// A Restore holds a backup, and what it replaces, against a Caller's rights.
type Restore struct {
	caller *Caller
	bounds datatree.Bounds
	config proto.Stat // That of /zookeeper/config when the backup was vetted.
}

// Restore begins a restore. No znode may have more data than maxBuffer.
func (c *Caller) Restore(maxBuffer int) *Restore {
	return &Restore{caller: c, bounds: datatree.Bounds{PathDepth: c.inspector.MaxPathDepth, DataBytes: maxBuffer}}
}

// Vet refuses a backup with anything that no client could write. It puts the server's own
// /zookeeper/config in it, unless the Caller may change that.
func (x *Restore) Vet(backup *replicated.State) error {
	in := x.caller.inspector
	config := view.Read(in.View, func() datatree.Node {
		config := in.View.Tree().Config()
		x.config = config.Stat()
		return config
	})
	err := backup.Tree().Vet(in.Auth, x.bounds)
	if err == nil && !x.caller.each(in.Auth.AllowsAll, config.ACL()) {
		err = backup.Tree().KeepConfig(config)
	}
	if err != nil {
		return fmt.Errorf("the backup has what a client could not write here: %w; stop the server and use `zabkeeper restore`", err)
	}
	return nil
}

// Confirm returns ErrNoAuth unless the Caller may replace the tree as it is now. It is for
// the replica's goroutine, which must then put the backup in place before it does anything else.
func (x *Restore) Confirm() error {
	switch in := x.caller.inspector; {
	case !x.caller.changesAll(in.ACLs()):
		return ErrNoAuth
	case in.View.Tree().Config().Stat() != x.config:
		return errors.New("/zookeeper/config has changed meanwhile; try again")
	}
	return nil
}
