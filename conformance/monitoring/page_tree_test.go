//go:build conformance

package monitoring

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const browserOn = "admin.page.treeBrowser=true"

func pageConfig(settings ...string) harness.Config {
	return harness.Config{Admin: true, Settings: append(settings, "forceSync=no", "preAllocSize=64")}
}

type client struct {
	wiretest.Client
	session, from string
}

func connect(t *testing.T, s *harness.Server) client {
	t.Helper()
	c := wiretest.Greet(t, s.Addr, wire.Hello{Timeout: 600_000, Password: make([]byte, 16)})
	return client{c, fmt.Sprintf("%#x", c.Session.Session), c.LocalAddr().String()}
}

func (b *browser) read(path string) {
	b.t.Helper()
	b.fill("#path", path)
	b.click("#go button")
}

func (b *browser) logIn(user, password string) {
	b.t.Helper()
	b.click("#to-login")
	b.fill("#user", user)
	b.fill("#password", password)
	b.click("#login button")
}

func TestTreeBrowser(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, pageConfig(browserOn, "maxSessionTimeout=600000"))
	b, c := newBrowser(t), connect(t, s)
	b.open(s, "")
	b.click("#to-tree")
	b.see("#children a bdi", exactly("zookeeper"))
	for _, part := range []func(*browser, client){showsAZnode, obeysACLs, showsTextAsText, pagesThroughManyChildren} {
		part(b, c)
	}

	s.Kill()
	b.read("/app")
	b.see("#refusal", "does not answer")
	b.see("#znode", "^$")
	harness.Check(t, s.Start(harness.ZabKeeper))
	b.see("#data", "replicas")
	b.see("#refusal", "^$")
}

func showsAZnode(b *browser, c client) {
	stat := c.OK(wire.Create("/app", nil, 0), wire.Create("/app/leader", []byte("host-1"), 1),
		wire.SetData("/app", []byte("{\n  \"replicas\": 3\n}")), wire.Exists("/app/leader", false)).Stat
	b.read("app/")
	b.see("#data", exactly(`{ "replicas": 3 }`))
	b.see("#children li", exactly("leader ephemeral · 6 B"))
	b.see("#acl tr", exactly("world anyone read, write, create, delete, admin"))
	b.look("tree")
	b.click("#children a")
	b.see("#data", exactly("host-1"))
	b.see("#stat div", fmt.Sprintf(`(?s)czxid %#x\n.*ephemeralOwner %s\ndataLength 6\n`, stat.Czxid, c.session))
	b.await("history.back()", "")
	b.see("#data", "replicas")
	b.read("/absent")
	b.see("#refusal", "no such znode")
	b.await(`location.hash = "#/app//leader/"`, "")
	b.see("#data", exactly("host-1"))
	b.await(`location.hash + " " + document.title`, "^#/app/leader /app/leader · standalone · ")
	b.await(`document.querySelector("#download").download`, exactly("app_leader.txt"))
}

func obeysACLs(b *browser, c client) {
	c.OK(wire.Auth("digest", "alice:pä:ss"), wire.Create("/vault", nil, 0),
		wire.Req(wire.OpCreate, "/vault/key", []byte("secret"), []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "auth"}}}, 0))
	b.read("/vault")
	b.see("#children li", exactly("key no access"))
	b.click("#children a")
	b.see("#refusal", "ACL does not allow")
	b.look("refused")
	b.logIn("alice", "pä:ss")
	b.see("#data", exactly("secret"))
	b.await("location.href + localStorage.length + sessionStorage.length + document.cookie", "/#/vault/key00$")
	b.click("#forget")
	b.see("#refusal", "ACL does not allow")
	b.await(`document.body.textContent.includes("secret")`, "false")
}

func showsTextAsText(b *browser, c client) {
	const markup = `<img src=x onerror=alert(1)>"'&amp;`
	long := strings.Repeat("w", 100_000)
	c.OK(wire.Create("/text", nil, 0))
	for i, each := range []struct{ name, shownName, data, shownData string }{
		{markup, markup, "</pre><script>alert(1)</script>", "</pre><script>alert(1)</script>"},
		{"100%41 #?+", "100%41 #?+", "日本語 😀", "日本語 😀"},
		{" a\u202eb", "U+0020aU+202Eb", "\ufeffa\x1b[31m\r\n", "U+FEFFaU+001B[31mU+000D"},
		{"binary", "binary", "\x00\xffA", "00000000 00 ff 41 ..A"},
		{long, long[:150] + "… 99700 more …" + long[:150], strings.Repeat("€", 300_000), strings.Repeat("€", 5462)},
	} {
		parent := fmt.Sprint("/text/", i)
		c.OK(wire.Create(parent, nil, 0), wire.Create(parent+"/"+each.name, []byte(each.data), 0))
		b.read(parent)
		b.see("#children a > :first-child", exactly(each.shownName))
		b.click("#children a")
		b.see("#data", exactly(each.shownData))
		b.see("#crumbs > :last-child", exactly(each.shownName))
		b.look(fmt.Sprint("text", i))
	}
	b.await("document.title.length < 150", "true")
	b.click("#data-pager button:last-child")
	b.see("#data-pager span", exactly("16,385 to 32,768 of 900,000"))
	b.see("#data", "^€+$")

	b.read("/text/2/ a\u202eb")
	b.await("document.title", "^"+regexp.QuoteMeta("/text/2/ a[U+202E]b · "))
	b.await(`document.querySelector("#download").download`, exactly("text_2__a_b.txt"))

	downloads := b.t.TempDir()
	b.call("Browser.setDownloadBehavior", object{"behavior": "allow", "downloadPath": downloads}, nil)
	b.read("/text/3/binary")
	b.see("#data", "00 ff 41")
	b.click("#download")
	harness.Check(b.t, harness.Poll(func() error {
		if saved, err := os.ReadFile(filepath.Join(downloads, "text_3_binary.bin")); string(saved) != "\x00\xffA" {
			return errors.Join(err, fmt.Errorf("the download is %q", saved))
		}
		return nil
	}))
}

func pagesThroughManyChildren(b *browser, c client) {
	c.OK(wire.Create("/queue", nil, 0))
	creates := make([]wire.Request, 1000)
	for i := range creates {
		creates[i] = wire.Create("/queue/job-", nil, 2)
	}
	for range 100 {
		c.OK(wire.Multi(creates...))
	}
	seeJobs := func(first, step, n int) {
		b.t.Helper()
		var names []string
		for i := range n {
			names = append(names, fmt.Sprintf("job-%010d", first+i*step))
		}
		b.see("#children li", exactly(names...))
	}
	b.read("/queue")
	b.see("#count", exactly("100,000"))
	seeJobs(0, 1, 100)
	b.click("#children-pager button:last-child")
	seeJobs(100, 1, 100)
	b.look("queue")
	b.click("#children-pager button:first-child")
	seeJobs(0, 1, 100)
	b.click("#descending")
	seeJobs(99_999, -1, 100)
	b.fill("#find", "B-000005432")
	seeJobs(54_329, -1, 10)
	b.fill("#find", "98765")
	seeJobs(98_765, -1, 1)

	// Back and a reload keep the filter, the order and the page, and the keyboard goes on where it was.
	b.fill("#find", "-0000054")
	seeJobs(54_999, -1, 100)
	b.click("#children-pager button:last-child")
	seeJobs(54_899, -1, 100)
	b.click("#children li:nth-child(90) a")
	b.see("#count", exactly("0"))
	b.await(`document.querySelector("#find").value`, "^$")
	b.await("history.back()", "")
	seeJobs(54_899, -1, 100)
	b.await("document.activeElement.innerText", exactly("job-0000054810"))
	b.await("window.old = true", "")
	b.call("Page.reload", object{}, nil)
	b.await("window.old", "undefined")
	seeJobs(54_899, -1, 100)
	b.click("#to-overview")
	b.click("#to-tree")
	b.see("#children-pager span", exactly("Page 2"))
	b.await(`document.querySelector("#find").value`, exactly("-0000054"))
	b.click("#children-pager button:first-child")
	seeJobs(54_999, -1, 100)
}
