package datatree

import (
	"errors"
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file checks a backup that a caller has uploaded. Such a tree has not been through Prepare, so
// it may contain anything.

// Bounds are the limits on what clients write.
type Bounds struct{ PathDepth, DataBytes int }

// Vet returns an error if the tree has something that no client could have written.
func (t *Tree) Vet(a Authorizer, b Bounds) error {
	for _, list := range t.acls.byEncoding {
		if _, code := a.FixUp(nil, list.entries); code != proto.OK {
			return errors.New("an ACL is invalid, or of a scheme that is off")
		}
	}
	return t.vet(t.root(), "", 0, b)
}

func (t *Tree) vet(n znode, path string, depth int, b Bounds) (err error) {
	var fault string
	switch m := n.entry(); {
	case depth > 0 && !isValidPath(path[len(path)-len(n.name())-1:]):
		fault = "is not a valid path"
	case depth > b.PathDepth:
		fault = "is deeper than zabkeeper.maxPathDepth"
	case len(n.data()) > b.DataBytes:
		fault = "has more data than jute.maxbuffer"
	case m.owner != 0 && isSystemPath(path):
		fault = "is a system znode, and not persistent"
	case t.options.kindOf(m.owner) == ephemeral && n.children() != nil:
		fault = "is ephemeral, and has children"
	case max(m.czxid, m.mzxid, m.pzxid) > t.zxid && path != configPath: // The config's zxid is a membership's version.
		fault = "has a zxid beyond the snapshot's"
	}
	if fault != "" {
		return fmt.Errorf("%.200q %s", clientPath(path), fault)
	}
	n.eachChild(func(child znode) bool {
		err = t.vet(child, path+"/"+string(child.name()), depth+1, b)
		return err == nil
	})
	return err
}

// Config returns /zookeeper/config as it is now, to be read while Apply runs.
func (t *Tree) Config() Node {
	n := t.find(configPath)
	return Node{t, t.freeze(n), t.aclOf(n)}
}

// KeepConfig gives /zookeeper/config the data, Stat and ACL that it has in another tree.
func (t *Tree) KeepConfig(kept Node) error {
	n := t.own(configPath)
	if n.children() != nil {
		return errors.New(configPath + " has children")
	}
	e := kept.znode.entry()
	e.acl = n.aclID()
	t.acls.replace(&e, []byte(kept.acl.encoded))
	t.rewrite(n, &e)
	return nil
}
