//go:build conformance

package monitoring

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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
		if !regexp.MustCompile("^"+late.session+" .*\n"+early.session+` \S+ 0 50,00\d `).MatchString(rows) ||
			!regexp.MustCompile(`^[1-9]\S* reads [1-9]\S* writes\n\S+ .?s reads \S+ .?s writes\n`).MatchString(legend) {
			return fmt.Errorf("the page shows\n%s\n%s", rows, legend)
		}
		return nil
	}))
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
	// The limits are so long that a frozen follower stays a member for the whole test.
	e := harness.ServeEnsemble(t, pageConfig("admin.commandURL=/page", "syncLimit=100", "maxSessionTimeout=600000"), kind, kind, kind)
	leader, err := e.Leader()
	harness.Check(t, err)
	at := slices.Index(e, leader)
	follower, other := e[(at+1)%3], e[(at+2)%3]
	b, c := newBrowser(t), connect(t, leader)
	seeMember := func(s *harness.Server, pattern string) {
		t.Helper()
		b.see("#members tr", fmt.Sprintf("(?m)^%d %s .*%s ", slices.Index(e, s)+1, pattern, s.Addr))
	}

	b.open(leader, "")
	seeMember(other, "follower 0 txns")
	harness.Check(t, other.Freeze())
	c.OK(slices.Repeat([]wire.Request{wire.SetData("/", nil)}, 25)...)
	seeMember(leader, "this one leader")
	seeMember(follower, "follower 0 txns")
	seeMember(other, "follower 25 txns")
	b.look("lag")
	harness.Check(t, other.Thaw())
	seeMember(other, "follower 0 txns")
	b.see("#margin", "^$")
	other.Kill()
	seeMember(other, "not connected")
	b.see("#margin", "One more failure")

	b.open(follower, "")
	seeMember(leader, "leader")
	seeMember(follower, "this one follower")
	seeMember(other, "unknown")
	b.see("#members-note", fmt.Sprintf("the page of server %d ", at+1))
	b.see("#elections", "^Elections are hidden from clients. ")
	b.look("follower")
	leader.Kill()
	b.see("#alert", "not part of a quorum")
	seeMember(leader, "unknown")
	b.look("no-quorum")
	harness.Check(t, other.Start(kind))
	b.see("#state", "^(leader|follower)$")
	b.see("#elections", `The last was .* ago and took \d+ ms. Its cause was leader_closed`)
	b.see("#alert", "^$")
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
}
