package preflight

import (
	"path/filepath"

	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// wayBack says whether sessions would survive a return to Apache. It cannot see old sessions that
// still have a secret password. Only a running leader knows of those, and `status` asks it.
func wayBack(c *config.Config) Resource {
	r := Resource{Name: "way back", Value: "open"}
	stored, _ := store.ReadIdentity(vfs.OS(), filepath.Join(c.Storage.DataDir, "version-2")) // An unreadable identity counts as none.
	switch {
	case !c.Session.SecretPasswords && stored.SecretPasswords:
		r.Value = "closed"
		return r.with(usable, "it opens once this server has restarted and its clients have reconnected; see `zabkeeper status`")
	case !c.Session.SecretPasswords:
		return r.with(usable, "sessions get Apache's passwords, which follow from their ids")
	case !c.Standalone && !stored.SecretPasswords:
		return r.with(usable, "until every member is ZabKeeper; then going back to Apache takes zabkeeper.sessionPasswords=apache")
	}
	r.Value = "closed"
	return r.with(usable, "sessions get secret passwords; going back to Apache takes zabkeeper.sessionPasswords=apache")
}
