package admin_test

import (
	"net/http"
	"testing"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func TestATransferNeedsAPostFromAnAdministrator(t *testing.T) {
	s, post := servertest.Start(t, withAdmin, superDigest), []byte{}
	equal(t, "a GET", request(t, s, "transfer_leader?to=1", super, nil).status, http.StatusMethodNotAllowed)
	equal(t, "no id", request(t, s, "transfer_leader?to=one", super, post).status, http.StatusBadRequest)
	for identity, status := range map[string]int{"": http.StatusUnauthorized, "ip": http.StatusForbidden, anyone: http.StatusForbidden} {
		got := request(t, s, "transfer_leader?to=1", identity, post)
		equal(t, identity, got.status, status)
		contains(t, got.field(t, "error"), "superDigest")
	}
	setACL(t, connectAs(t, s, owner), "/", ownerACL) // Anybody can do that to a new tree.
	equal(t, "the owner of /", request(t, s, "transfer_leader?to=1", owner, post).status, http.StatusForbidden)
	contains(t, request(t, s, "transfer_leader?to=1", super, post).field(t, "error"), "standalone")
}
