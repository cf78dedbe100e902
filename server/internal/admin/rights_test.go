package admin_test

import (
	"bytes"
	"encoding/binary"
	"hash/adler32"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

const (
	owner     = "digest app:secret"
	super     = "digest super:secret"
	withSuper = "DigestAuthenticationProvider.superDigest="
)

var (
	ownerACL    = zk.DigestACL(zk.PermAll, "app", "secret")
	superDigest = withSuper + zk.DigestACL(0, "super", "secret")[0].ID
)

func connectAs(t *testing.T, s *servertest.Server, identity string) *zk.Conn {
	t.Helper()
	c := connect(t, s)
	check(t, c.AddAuth("digest", []byte(strings.TrimPrefix(identity, "digest "))))
	return c
}

func setACL(t *testing.T, c *zk.Conn, path string, acl ...[]zk.ACL) {
	t.Helper()
	_, err := c.SetACL(path, slices.Concat(acl...), -1)
	check(t, err)
}

func TestABackupNeedsTheRightToEveryZnode(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin, noLimit, superDigest)
	c := connectAs(t, s, super)
	create(t, c, 0, "/app", "/app/deep")
	for what, test := range map[string]struct {
		acl  []zk.ACL
		want int
	}{
		"cannot read":           {ownerACL, 403},
		"may only administer":   {zk.WorldACL(zk.PermAdmin), 403},
		"sees a masked ACL":     {slices.Concat(ownerACL, zk.WorldACL(zk.PermAll&^zk.PermAdmin)), 403},
		"sees the digest":       {slices.Concat(ownerACL, zk.WorldACL(zk.PermRead|zk.PermAdmin)), 200},
		"reads a plain ACL too": {zk.WorldACL(zk.PermRead), 200},
	} {
		setACL(t, c, "/app/deep", test.acl)
		equal(t, "one who "+what, request(t, s, "snapshot", anyone, nil).status, test.want)
		equal(t, "the super user", request(t, s, "snapshot", super, nil).status, http.StatusOK)
	}
	setACL(t, c, "/app/deep", ownerACL)
	contains(t, request(t, s, "snapshot", "ip", nil).field(t, "error"), "every znode", "superDigest")
	equal(t, "the owner", request(t, s, "snapshot", owner, nil).status, http.StatusOK)
	equal(t, "one that is not sent", request(t, s, "snapshot?streaming=false", anyone, nil).status, http.StatusForbidden)
	equal(t, "the owner's that is not sent", request(t, s, "snapshot?streaming=false", owner, nil).status, http.StatusOK)

	setACL(t, c, "/app", zk.DigestACL(zk.PermAll, "other", "secret"))
	equal(t, "one of two owners", request(t, s, "snapshot", owner, nil).status, http.StatusForbidden)
	req, err := http.NewRequest(http.MethodGet, "http://"+s.AdminAddr()+"/commands/snapshot", nil)
	check(t, err)
	req.Header["Authorization"] = []string{owner, "digest other:secret"}
	equal(t, "both", send(t, req).status, http.StatusOK)
}

func TestTheRightIsJudgedOnTheStateThatIsSent(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin, noLimit)
	c := connect(t, s)
	var flicker sync.WaitGroup
	defer flicker.Wait()
	defer c.Close()
	flicker.Go(func() {
		for err := error(nil); err == nil; {
			if _, err = c.Create("/brief", []byte("classified"), 0, ownerACL); err == nil {
				err = c.Delete("/brief", -1)
			}
		}
	})
	seen := map[int]int{}
	eventually(t, "five backups and five refusals", func() bool {
		r := request(t, s, "snapshot", anyone, nil)
		seen[r.status]++
		if bytes.Contains(r.body, []byte("classified")) || len(seen) > 2 {
			t.Fatalf("got %d %q", r.status, r.body)
		}
		return seen[http.StatusOK] >= 5 && seen[http.StatusForbidden] >= 5
	}, true)
}

func TestARestoreNeedsTheRightToChangeEveryZnode(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin, noLimit)
	backup := backUp(t, s).body
	c := connectAs(t, s, owner)
	create(t, c, 0, "/app")

	// The znode is protected only while the backup is on its way.
	body := &lateReader{Reader: bytes.NewReader(backup), first: sync.OnceFunc(func() {
		_, err := c.SetACL("/app", slices.Concat(ownerACL, zk.WorldACL(zk.PermRead)), -1)
		equal(t, "setACL", err, nil)
	})}
	req, err := http.NewRequest(http.MethodPost, "http://"+s.AdminAddr()+"/commands/restore", body)
	check(t, err)
	req.Header.Set("Authorization", anyone)
	req.Header.Set("Expect", "100-continue")
	equal(t, "protected meanwhile", send(t, req).status, http.StatusForbidden)

	contains(t, request(t, s, "restore", anyone, backup).field(t, "error"), "every znode", "superDigest")
	s.Restart()
	equal(t, "after the refusals", children(t, s), "app zookeeper")
	equal(t, "the owner", request(t, s, "restore", owner, backup).status, http.StatusOK)
	equal(t, "after the restore", children(t, s), "zookeeper")
}

// A lateReader calls first when the server asks for the body.
type lateReader struct {
	Reader *bytes.Reader
	first  func()
}

func (r *lateReader) Read(b []byte) (int, error) {
	r.first()
	return r.Reader.Read(b)
}

func TestARestoreLeavesTheConfigToThoseWhoMayWriteIt(t *testing.T) {
	t.Parallel()
	const config = "/zookeeper/config"
	source, s := servertest.Start(t, withAdmin, superDigest), servertest.Start(t, withAdmin, noLimit, superDigest)
	c := connectAs(t, source, super)
	_, err := c.Set(config, []byte("forged"), -1)
	check(t, err)
	setACL(t, c, config, openACL)
	backup := backUp(t, source).body
	for _, step := range []struct {
		identity, data string
		perms          int32
	}{{anyone, "", zk.PermRead}, {super, "forged", zk.PermAll}} {
		equal(t, "status", request(t, s, "restore", step.identity, backup).status, http.StatusOK)
		s.Restart()
		c := connect(t, s)
		data, _, err := c.Get(config)
		check(t, err)
		acl, _, err := c.GetACL(config)
		check(t, err)
		equal(t, "the data", string(data), step.data)
		equal(t, "the permissions", acl[0].Perms, step.perms)
	}
}

// edited replaces bytes in a backup, and recomputes its three checksums.
func edited(backup []byte, old, with string) []byte {
	b := bytes.Replace(backup, []byte(old), []byte(with), 1)
	const trailer = 13
	for _, at := range []int{len(b) - 33 - 21 - trailer, len(b) - 21 - trailer, len(b) - trailer} {
		binary.BigEndian.PutUint64(b[at:], uint64(adler32.Checksum(b[:at])))
	}
	return b
}

func TestARestoreLetsInNothingThatNoClientCouldWrite(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin, noLimit)
	create(t, connect(t, s), 0, "/kept")
	backup := backUp(t, s).body
	contains(t, request(t, s, "restore", anyone, edited(backup, "/kept", "/ke\nt")).field(t, "error"), "path", "zabkeeper restore")
	equal(t, "a harmless change", request(t, s, "restore", anyone, edited(backup, "/kept", "/kepi")).status, http.StatusOK)
	equal(t, "after it", children(t, s), "kepi zookeeper")
}

func TestCommandsShowOnlyThePathsThatTheCallerCouldList(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin)
	c := connectAs(t, s, owner)
	create(t, c, 0, "/app", "/app/hushed", "/zookeeper/quota/app", "/zookeeper/quota/app/zookeeper_limits", "/zookeeper/quota/app/zookeeper_stats")
	create(t, c, zk.FlagEphemeral, "/public", "/app/hushed/lock")
	for _, path := range []string{"/public", "/app/hushed/lock", "/app/hushed/missing", "/hushed/missing"} {
		_, _, _, err := c.ExistsW(path)
		check(t, err)
	}
	setACL(t, c, "/app", ownerACL)
	shown := func(command, identity string) string { return string(request(t, s, command, identity, nil).body) }
	for command, hidden := range map[string]string{"dump": "1", "watches": "3", "watches_by_path": "3"} {
		for _, identity := range []string{"", anyone, "Basic YTpi"} {
			if answer := shown(command, identity); strings.Contains(answer, "hushed") || !strings.Contains(answer, "/public") {
				t.Errorf("%s as %q: %s", command, identity, answer)
			}
		}
		equal(t, "hidden_paths", request(t, s, command, "", nil).field(t, "hidden_paths"), hidden)
		contains(t, shown(command, owner), "/public", "/app/hushed/lock")
	}
	contains(t, shown("watches", owner), "/app/hushed/missing", "/hushed/missing")
	contains(t, word(t, s, "wchp"), "/app/hushed/lock")

	const quota, traffic = "app_quota_count_usage_per_namespace", "app_write_per_namespace"
	eventually(t, traffic, func() bool { return strings.Contains(shown("monitor", ""), traffic) }, true)
	contains(t, shown("monitor", ""), quota)
	for _, step := range [][2]string{{"/zookeeper/quota/app/zookeeper_stats", quota}, {"/", "app_"}} {
		setACL(t, c, step[0], ownerACL)
		equal(t, "with "+step[0]+" protected, "+step[1], strings.Contains(shown("monitor", ""), step[1]), false)
		contains(t, shown("monitor", owner), quota, traffic)
	}
	contains(t, word(t, s, "mntr"), quota, traffic)
}

func TestACallerThatTheClientPortWouldRefuseSeesNothingOfTheTree(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin, noLimit, "enforce.auth.enabled=true", "enforce.auth.schemes=digest")
	c := connectAs(t, s, owner)
	create(t, c, zk.FlagEphemeral, "/hushed")
	for _, path := range []string{"/", "/hushed", "/zookeeper", "/zookeeper/quota"} {
		setACL(t, c, path, ownerACL, []zk.ACL{{Perms: zk.PermAll, Scheme: "ip", ID: "127.0.0.1"}})
	}
	for _, command := range []string{"dump", "monitor", "snapshot"} {
		equal(t, command+" by address", bytes.Contains(request(t, s, command, "ip", nil).body, []byte("hushed")), false)
		eventually(t, command+" by password", func() bool { return bytes.Contains(request(t, s, command, owner, nil).body, []byte("hushed")) }, true)
	}
}

func TestDigestsAndResetsNeedTheirWordOrTheWholeTree(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, withAdmin, "4lw.commands.whitelist=crst")
	c := connect(t, s)
	commands := []string{"hash", "stat_reset", "orst", "set_trace_mask?traceMask=1"}
	for _, command := range commands {
		equal(t, command+" on an open tree", request(t, s, command, "", nil).status, http.StatusOK)
	}
	create(t, c, 0, "/app")
	setACL(t, c, "/app", ownerACL)
	for _, command := range commands {
		equal(t, command, request(t, s, command, "", nil).status, http.StatusForbidden)
		equal(t, command+" by the owner", request(t, s, command, owner, nil).status, http.StatusOK)
	}
	equal(t, "in the whitelist", request(t, s, "connection_stat_reset", "", nil).status, http.StatusOK)
}
