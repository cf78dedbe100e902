//go:build conformance

package monitoring

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func createPrivate(path, data string, flags int) wire.Request {
	return wire.Req(wire.OpCreate, path, []byte(data), []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "auth"}}}, flags)
}

func (b *browser) logInAsAdministrator() {
	b.t.Helper()
	b.logIn("super", strings.TrimPrefix(harness.AdministratorAuth, "digest:super:"))
	b.see("#standing", exactly("An administrator"))
}

func TestForgetDoesNotWaitForTheServer(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, pageConfig(browserOn, harness.Administrator, "maxSessionTimeout=600000"))
	b, c := newBrowser(t), connect(t, s)
	c.OK(wire.Auth("digest", "alice:a"), createPrivate("/vault", "", 0), createPrivate("/vault/payroll", "old-salary", 0),
		wire.SetData("/vault/payroll", []byte("new-salary")), createPrivate("/vault/payroll/auditor", "", 1))
	secrets := []string{"payroll", "salary", "auditor", "alice", c.from, "blob:"}

	b.open(s, "#/vault")
	b.see("#refusal", "ACL does not allow")
	b.logInAsAdministrator()
	b.click("#children a")
	b.see("#data", exactly("new-salary"))
	b.click("#to-overview")
	b.choose("#window", "300000")
	b.see("#busiest tr", c.from+" .*alice")
	b.see("#busiest-paths tr", "payroll")
	b.click("#to-tree")
	b.see("#data", exactly("new-salary"))
	b.see("#owners tr", c.from)
	b.click("#read-history")
	b.see("#changes tr", "old-salary")
	b.await("document.title", "^/vault/payroll")
	download := b.await(`document.querySelector("#download").href`, "^blob:")
	b.await(`(window.revoked = [], URL.revokeObjectURL = ((revoke) => (u) => (revoked.push(u), revoke(u)))(URL.revokeObjectURL))`, "")

	// These answers are still to come when the login is forgotten.
	harness.Check(t, s.Freeze())
	b.click("#go button")
	b.click("#forget")
	b.lacks(secrets...)
	b.await("revoked", regexp.QuoteMeta(download))
	b.await("location.hash + document.title", "^#/vault(⚠ )?/vault · ")
	b.await(`(window.seen = "", new MutationObserver(() => (seen += document.documentElement.outerHTML))
		.observe(document, { subtree: true, childList: true, characterData: true }))`, "")
	harness.Check(t, s.Thaw())
	b.see("#refusal", "ACL does not allow")

	// Nor does Back bring the names back.
	b.await("history.back()", "")
	b.see("#busiest tr", "^"+c.session)
	b.await("history.back()", "")
	b.await(`document.querySelector("#tree").checkVisibility()`, "true")
	b.see("#refusal", "ACL does not allow")
	b.lacks(secrets...)
	b.await(fmt.Sprintf("new RegExp(%q).test(seen)", strings.Join(secrets, "|")), "false")

	// Another password for the same user drops an identity too.
	b.logIn("alice", "a")
	b.click("#children a")
	b.see("#data", exactly("new-salary"))
	harness.Check(t, s.Freeze())
	b.logIn("alice", "wrong")
	b.lacks("payroll", "salary", "auditor")
	harness.Check(t, s.Thaw())
	b.see("#standing", "^No administrator")
	b.see("#refusal", "ACL does not allow")
}

func TestAnIncidentOnThePage(t *testing.T) {
	t.Parallel()
	const kind = harness.ZabKeeper
	e := harness.PrepareEnsemble(t, 3, pageConfig(harness.Administrator, "maxSessionTimeout=600000"))
	harness.Check(t, e[0].Configure(browserOn))
	harness.Check(t, e.Start(kind, kind, kind))
	b, holder, waiter, runaway := newBrowser(t), connect(t, e[1]), connect(t, e[2]), connect(t, e[2])
	const identity, shownIdentity = "<b>\u202ebob", "<b>U\\+202Ebob"
	holder.OK(wire.Auth("digest", "alice:a"), wire.Create("/lock", nil, 0), wire.Create("/lock/z-lock-", nil, 3))
	waiter.OK(wire.Create("/lock/a-lock-", nil, 3))
	runaway.OK(wire.Auth("digest", identity+":b"), wire.Create("/victim", []byte("<i>first\x1b"), 0))
	runaway.OK(slices.Repeat([]wire.Request{wire.SetData("/victim", []byte("later"))}, 29)...)
	runaway.OK(wire.Delete("/victim"), wire.Create("/hot", nil, 0))
	runaway.OK(slices.Repeat([]wire.Request{wire.SetData("/hot", nil)}, 3000)...)
	runaway.OK(wire.Req(wire.OpCloseSession))
	private := []string{holder.from, waiter.from, runaway.from, "alice", "bob"}

	// The client has written through another member, and left. A stranger learns its session, and no more.
	b.open(e[0], "")
	b.choose("#window", "300000")
	b.see("#busiest tr", "^"+runaway.session+" ended 3 ")
	b.see("#busiest-paths tr", "^/hot ")
	b.see("#load-rights", "^Only an administrator")
	b.click("#to-tree")
	b.read("/lock")
	b.see("#owners tr", fmt.Sprintf(`^holds lock z-lock-0000000000 %s .*\nwaits lock a-lock-0000000001 %s .*$`, holder.session, waiter.session))
	b.read("/victim")
	b.see("#refusal", "no such znode")
	b.see("#owner", "^$")
	b.click("#read-history")
	b.see("#changes tr", "^.* delete "+runaway.session+" later –\n")
	b.lacks(private...)

	b.click("#history-rights button")
	b.see("#login", "zabkeeper digest super .*superDigest")
	b.look("login")
	b.click("#to-login")
	b.logInAsAdministrator()
	b.see("#changes tr", fmt.Sprintf("^.* delete %s %s .*%s.* through server 3 later –\n", runaway.session, runaway.from, shownIdentity))
	b.click("#history-pager button:last-child")
	b.see("#changes tr", ` setData .* <i>firstU\+001B later\n.* create .* – <i>firstU\+001B$`)
	b.look("history")
	b.read("/lock")
	b.see("#owners tr", fmt.Sprintf(`^holds lock \S+ %s %s \S*alice\S* 2 .*\nwaits lock \S+ %s %s `, holder.session, holder.from, waiter.session, waiter.from))
	b.look("lock")
	b.click("#to-overview")
	b.see("#busiest tr", fmt.Sprintf("^%s ended %s .*%s", runaway.session, runaway.from, shownIdentity))
	b.see("#busiest-clients tr", "^127.0.0.1 .*"+shownIdentity)
	b.look("load")

	// With the tree browser off, only an administrator learns of znodes, and nobody of their data.
	b.open(e[1], "")
	b.choose("#window", "300000")
	b.see("#busiest tr", "^"+runaway.session+" ended 3 ")
	b.see("#load-note", "only an administrator sees the paths")
	b.lacks(append(private, "/hot")...)
	b.click("#to-tree")
	b.read("/lock")
	b.click("#read-history")
	b.see("#refusal, #history-note", "tree browser is off.*\n.*tree browser is off")
	b.lacks("-lock-")
	b.logInAsAdministrator()
	b.see("#owners tr", holder.from)
	b.read("/victim")
	b.click("#read-history")
	b.see("#changes tr", "^.* delete .*"+runaway.from+".* 5 bytes –\n")
	b.lacks(">later<")
	b.click("#to-overview")
	b.see("#busiest-paths tr", "^/hot ")
}
