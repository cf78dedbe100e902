//go:build conformance

package monitoring

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestOverviewOfOneServer(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, pageConfig("maxSessionTimeout=600000"))
	b, early, late := newBrowser(t), connect(t, s), connect(t, s)
	early.OK(wire.Create("/a", nil, 1), wire.GetData("/a", true), wire.GetChildren("/", true), wire.GetData("/", true))
	early.OK(slices.Repeat([]wire.Request{wire.Exists("/", false)}, 50_000)...)
	b.open(s, "")
	b.see("#state", exactly("standalone"))
	b.see("#facts", "Ephemerals 1 .* Last zxid 0x3$")
	b.see(".legend", "\n2 in all 2 connections here\n3 on this server$")

	// The busiest client is the client that is working now, not the client that has done the most
	// in total.
	harness.Check(t, harness.Poll(func() error {
		late.OK(wire.SetData("/zookeeper", nil), wire.Exists("/", false))
		rows, legend := b.see("#busiest tr", ""), b.see(".legend", "")
		if !strings.HasPrefix(rows, late.session+" ") ||
			!regexp.MustCompile(`^[1-9]\S* reads [1-9]\S* writes\n\S+ .?s reads \S+ .?s writes\n`).MatchString(legend) {
			return fmt.Errorf("the page shows\n%s\n%s", rows, legend)
		}
		return nil
	}))
	b.see("#earlier tr", "^"+early.session+" last active ")
	b.see("#ensemble, #elections-card, #health", "^$")
	b.await(`document.querySelector("#charts .series-0 path:last-child").getBBox().height > 0`, "true")
	b.look("standalone")

	// A page that is opened later still shows the earlier samples, and the cursor reads their
	// values.
	b.call("Page.navigate", object{"url": "about:blank"}, nil)
	b.open(s, "")
	b.see("#charts figure:first-child .plot p:first-child", `^\d+,000$`)
	b.click("#charts")
	b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "ArrowLeft"}, nil)
	b.see("#moment", `^at \d\d:\d\d:\d\d$`)
	b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "Escape"}, nil)
	b.see("#moment", "^$")

	b.click("#to-tree")
	b.see("#refusal", "admin.page.treeBrowser=true")
	b.click("#to-overview")

	// A server that hangs keeps its connections open.
	harness.Check(t, s.Freeze())
	b.see("#alert", "does not answer.* What is shown is from")
	b.await("document.title", "^⚠ no answer")
	b.await(`document.querySelector("#icon").href + document.querySelector("#alarm").naturalWidth`, "alert.svg[1-9]")
	b.look("silent")
	s.Kill()
	harness.Check(t, s.Start(harness.ZabKeeper))
	b.see("#alert", "^$")
	b.see(".legend", "\n2 in all 0 connections here\n0 on this server$")
}

func TestOverviewOfAnEnsemble(t *testing.T) {
	t.Parallel()
	const kind = harness.ZabKeeper
	// The limits are so long that a frozen follower stays a member for the whole test, and the leader outlasts a browser's start.
	cfg := pageConfig(browserOn, "admin.commandURL=/page", "syncLimit=100", "zabkeeper.heartbeatMs=250", "maxSessionTimeout=600000")
	e := harness.ServeEnsemble(t, cfg, kind, kind, kind)
	leader, err := e.Leader()
	harness.Check(t, err)
	follower, other := e.Without(leader)[0], e.Without(leader)[1]
	b, c := newBrowser(t), connect(t, leader)
	seeMember := func(s *harness.Server, pattern string) {
		t.Helper()
		b.see("#members tr", fmt.Sprintf("(?m)^%d %s .*%s$", s.ID, pattern, s.Addr))
	}
	seeHeader := func(health, title, icon string) {
		t.Helper()
		b.see("#health", exactly(health))
		b.await("document.title", "^"+title)
		b.await(`document.querySelector("#icon").href`, icon+"$")
	}

	// A follower knows as much as the leader, also of the writes that come through others.
	b.open(follower, "")
	b.choose("#window", "300000")
	seeHeader("3 of 3 serving", "follower", "icon.svg")
	seeMember(follower, "this one follower 0 txns")
	harness.Check(t, harness.Poll(func() error {
		c.OK(wire.SetData("/", nil))
		if legend := b.see(".legend", ""); !regexp.MustCompile(` 0 writes [1-9]\S* txns of the ensemble`).MatchString(legend) {
			return fmt.Errorf("the page shows %s", legend)
		}
		return nil
	}))
	seeMember(leader, `leader (–|0 txns) \S+ (0\.|[1-9])\S*`)
	b.see("#elections-note", "^Elections are hidden from clients.")
	b.look("follower")

	// The page goes on while a member hangs.
	seeMember(other, fmt.Sprintf("follower 0 txns .* %#x", c.OK(wire.SetData("/", nil)).Stat.Mzxid))
	harness.Check(t, other.Freeze())
	c.OK(slices.Repeat([]wire.Request{wire.SetData("/", nil)}, 25)...)
	seeMember(other, "no answer 25 txns")
	seeHeader("1 of 3 down", "⚠ 1 of 3 down · follower", "alert.svg")
	b.see("#load-note", fmt.Sprintf("Server %d does not answer", other.ID))
	b.see("#facts", fmt.Sprintf("Last zxid %#x$", c.OK(wire.SetData("/", nil)).Stat.Mzxid))
	b.look("hung")
	harness.Check(t, other.Thaw())
	seeMember(other, "follower 0 txns")
	seeHeader("3 of 3 serving", "follower", "icon.svg")
	b.see("#margin, #alert", "^$")

	b.click(fmt.Sprintf(`#members a[aria-label="The page of server %d"]`, leader.ID))
	seeMember(leader, "this one leader")
	other.Kill()
	seeMember(other, "down")
	seeHeader("1 of 3 down", "⚠ 1 of 3 down · leader", "alert.svg")
	b.see("#alert", exactly(fmt.Sprintf("Server %d is down.", other.ID)))
	b.see("#margin", "One more failure")
	b.look("down")

	// What the tree browser says while the server does not serve goes away by itself.
	b.open(follower, "")
	seeMember(leader, "leader")
	leader.Kill()
	b.see("#alert", "not part of a quorum")
	seeMember(leader, "down")
	b.see("#health", exactly("0 of 3 known to serve"))
	b.look("no-quorum")
	b.click("#to-tree")
	harness.Check(t, harness.Poll(func() error {
		b.read("/")
		if refusal := b.see("#refusal", ""); !strings.Contains(refusal, "not serving") {
			return fmt.Errorf("the tree browser says %q", refusal)
		}
		return nil
	}))
	harness.Check(t, other.Start(kind))
	b.see("#children a bdi", exactly("zookeeper"))
	b.see("#refusal, #children-note", "^$")
	b.see("#state", "^(leader|follower)$")
	b.click("#to-overview")
	b.see("#elections tr", fmt.Sprintf(`^.* ago server \d, after server %d \d+ [\d.,]+ .?s leader_closed`, leader.ID))
	b.see("#alert", exactly(fmt.Sprintf("Server %d is down.", leader.ID)))
	b.look("election")
}

func TestOverviewBesideApache(t *testing.T) {
	t.Parallel()
	// Apache joins last, so it follows.
	e := harness.PrepareEnsemble(t, 3, pageConfig())
	harness.Check(t, e.Start(harness.ZabKeeper, harness.ZabKeeper))
	harness.Check(t, e[2].Start(harness.Apache39))
	b := newBrowser(t)
	b.open(e[0], "")
	b.see("#members tr", `(?m)^3 Apache or older follower 0 txns .*`+e[2].Addr+"$")
	b.see("#health", exactly("3 of 3 serving"))
	b.see("#members-note, #load-note", "Server 3 is Apache.*\n.*Server 3 is Apache")
	b.see("#elections-note", "not hidden from all clients, because of server 3 ")
	b.look("apache")
	e[2].Kill()
	b.see("#health", exactly("1 of 3 down"))
}

func TestThePageBehindAProxy(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, pageConfig(browserOn))
	forward := http.StripPrefix("/zk", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.AdminAddr}))
	var ownStatus atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := int(ownStatus.Load()); status != 0 {
			http.Error(w, "no healthy upstream", status)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	b := newBrowser(t)
	b.visit(proxy.URL+"/zk/", "#/zookeeper")
	b.see("#children a bdi", exactly("config", "quota"))
	for _, status := range []int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusOK} {
		ownStatus.Store(int64(status))
		b.read("/")
		said := fmt.Sprintf("^The server cannot be reached: a proxy answers in its place, with HTTP status %d.", status)
		b.see("#refusal", said)
		b.see("#alert", said)
		b.see("#state", exactly("unreachable"))
	}
	ownStatus.Store(0)
	b.see("#children a bdi", exactly("zookeeper"))
	b.see("#alert, #refusal", "^$")
}

func TestAServerIDIsNotRounded(t *testing.T) {
	t.Parallel()
	const id = "9007199254740993" // 2^53 + 1
	s := harness.PrepareEnsemble(t, 1, pageConfig("standaloneEnabled=false"))[0]
	text, err := os.ReadFile(s.ConfigFile)
	harness.Check(t, err)
	harness.Check(t, os.WriteFile(s.ConfigFile, bytes.Replace(text, []byte("server.1="), []byte("server."+id+"="), 1), 0o644))
	harness.Check(t, os.WriteFile(filepath.Join(s.DataDir, "myid"), []byte(id), 0o644))
	harness.Check(t, s.Start(harness.ZabKeeper))
	b := newBrowser(t)
	b.open(s, "")
	b.see("#members tr", "^"+id+" this one leader ")
	b.see("#elections tr", " ago server "+id+" ")
}
