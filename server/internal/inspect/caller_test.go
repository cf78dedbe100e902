package inspect

import (
	"crypto/sha1"
	"encoding/base64"
	"net/netip"
	"testing"

	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/server/replicated"
)

// The empty tree that stands in for a dropped one is open to all, whatever the ACLs of the real one are.
func TestWithoutItsTreeAServerTrustsOnlyTheSuperUser(t *testing.T) {
	secret, address := []byte("super:secret"), netip.MustParseAddr("127.0.0.1")
	sum, state := sha1.Sum(secret), replicated.New(replicated.Options{})
	policy := &auth.Policy{DigestHash: sha1.New, SuperDigest: "super:" + base64.StdEncoding.EncodeToString(sum[:]), MaxIdentities: 4, MaxACLBytes: 1000}
	in := &Inspector{View: view.New(state), Auth: policy}
	super, err := in.Identify(address, nil, []Credential{{"digest", secret}})
	if err != nil {
		t.Fatal(err)
	}
	expect := func(who string, c *Caller, want bool) {
		t.Helper()
		listsRoot, _ := c.Reaches("/")
		for right, got := range map[string]bool{
			"list /": listsRoot, "own /": c.OwnsRoot(), "read all": c.ReadsAll(), "change all": c.ChangesAll(), "copy all": c.CopiesAll(in.ACLs()),
		} {
			if got != want {
				t.Errorf("whether %s may %s: %v, want %v", who, right, got, want)
			}
		}
	}
	expect("anyone, on an open tree,", in.Unidentified(address, nil), true)
	in.View.Replace(state.Outline().(*replicated.State))
	expect("anyone", in.Unidentified(address, nil), false)
	expect("the super user", super, true)
}
