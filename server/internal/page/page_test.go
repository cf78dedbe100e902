package page_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

const (
	withAdmin = "admin.enableServer=true"
	browserOn = "admin.page.treeBrowser=true"
)

type query = map[string]any

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

type silent struct{}

func (silent) Printf(string, ...any) {}

func connect(t *testing.T, s *servertest.Server, credentials ...string) *zk.Conn {
	t.Helper()
	c, _, err := zk.Connect([]string{s.Addr()}, time.Minute, zk.WithLogger(silent{}))
	check(t, err)
	t.Cleanup(c.Close)
	for _, credential := range credentials {
		check(t, c.AddAuth("digest", []byte(credential)))
	}
	return c
}

func create(t *testing.T, c *zk.Conn, path string, acl []zk.ACL) {
	t.Helper()
	_, err := c.Create(path, []byte("data"), 0, acl)
	check(t, err)
}

func send(t *testing.T, s *servertest.Server, method, path, body string) (status int, header http.Header, text string) {
	t.Helper()
	req, err := http.NewRequest(method, "http://"+s.AdminAddr()+path, strings.NewReader(body))
	check(t, err)
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	check(t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	check(t, err)
	return resp.StatusCode, resp.Header, string(answer)
}

func browse(t *testing.T, s *servertest.Server, route string, q query, into any) (status int) {
	t.Helper()
	body, err := json.Marshal(q)
	check(t, err)
	status, _, text := send(t, s, http.MethodPost, "/page/"+route, string(body))
	if status == http.StatusOK && into != nil {
		check(t, json.Unmarshal([]byte(text), &struct{ Answer any }{into}))
	}
	return status
}

func expectOfBothRoutes(t *testing.T, s *servertest.Server, q query, want int) {
	t.Helper()
	for _, route := range []string{"znode", "children"} {
		equal(t, fmt.Sprint(route, " ", q), browse(t, s, route, q, nil), want)
	}
}

type listing struct {
	Children []struct {
		Name       string
		Locked     bool
		DataLength int
	}
	More bool
}

func TestThePageDoesNotShadowTheCommands(t *testing.T) {
	for _, commandURL := range []string{"/commands", "/page", "/"} {
		s := servertest.Start(t, withAdmin, "admin.commandURL="+commandURL)
		for path, kind := range map[string]string{
			"/": "text/html", "/page/main.js": "javascript", "/page/style.css": "text/css", "/page/icon.svg": "image/svg+xml",
			"/page/status?after=x": "application/json",
		} {
			status, header, _ := send(t, s, http.MethodGet, path, "")
			policy := header.Get("Content-Security-Policy")
			if status != http.StatusOK || !strings.Contains(header.Get("Content-Type"), kind) ||
				!strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s: %d %v", path, status, header)
			}
		}
		if _, _, text := send(t, s, http.MethodGet, strings.TrimSuffix(commandURL, "/")+"/ruok", ""); !strings.Contains(text, `"error" : null`) {
			t.Errorf("ruok under %s: %s", commandURL, text)
		}
	}
}

func TestTheTreeBrowserIsOffUnlessEnabled(t *testing.T) {
	expectOfBothRoutes(t, servertest.Start(t, withAdmin), query{"path": "/"}, http.StatusForbidden)
}

func TestTheTreeBrowserSeesWhatAClientSees(t *testing.T) {
	super := zk.DigestACL(0, "super", "s")[0].ID
	s := servertest.Start(t, withAdmin, browserOn, "DigestAuthenticationProvider.superDigest="+super)
	alice := func(perms int32) []zk.ACL { return zk.DigestACL(perms, "alice", "a") }
	acls := map[string][]zk.ACL{
		"open":      zk.WorldACL(zk.PermAll),
		"private":   alice(zk.PermAll),
		"masked":    append(alice(zk.PermAll), zk.WorldACL(zk.PermRead)...),
		"admin":     alice(zk.PermAdmin),
		"write":     zk.WorldACL(zk.PermAll &^ zk.PermRead &^ zk.PermAdmin),
		"here":      {{Perms: zk.PermRead, Scheme: "ip", ID: "127.0.0.0/8"}},
		"elsewhere": {{Perms: zk.PermAll, Scheme: "ip", ID: "192.0.2.1"}},
	}
	owner := connect(t, s)
	create(t, owner, "/t", acls["open"])
	for name, acl := range acls {
		create(t, owner, "/t/"+name, acl)
	}
	statusOf := func(err error) int {
		if errors.Is(err, zk.ErrNoAuth) {
			return http.StatusForbidden
		}
		check(t, err)
		return http.StatusOK
	}
	for _, credentials := range [][]string{nil, {"alice:a"}, {"alice:wrong"}, {"bob:b", "alice:a"}, {"super:s"}} {
		c := connect(t, s, credentials...)
		var all listing
		browse(t, s, "children", query{"path": "/t", "credentials": credentials}, &all)
		equal(t, "children", len(all.Children), len(acls))
		for _, child := range all.Children {
			path := "/t/" + child.Name
			q, what := query{"path": path, "credentials": credentials}, fmt.Sprint(path, " as ", credentials, ": ")
			var got struct {
				ACL  []zk.ACL
				Data []byte
			}
			acl, _, err := c.GetACL(path)
			equal(t, what+"status", browse(t, s, "znode", q, &got), statusOf(err))
			equal(t, what+"ACL", got.ACL, acl)
			data, _, err := c.Get(path)
			equal(t, what+"data", string(got.Data), string(data))
			equal(t, what+"in the listing", []any{child.Locked, child.DataLength}, []any{err != nil, len(data)})
			_, _, err = c.Children(path)
			equal(t, what+"status of children", browse(t, s, "children", q, nil), statusOf(err))
		}
	}
	_, _, text := send(t, s, http.MethodPost, "/page/znode", `{"path": "/t/masked"}`)
	equal(t, "a masked digest in "+text, strings.Contains(text, `"alice:x"`), true)
}

func TestTheTreeBrowserMeetsRequiredAuthentication(t *testing.T) {
	for scheme, withDigest := range map[string]int{"digest": http.StatusOK, "x509": http.StatusForbidden} {
		s := servertest.Start(t, withAdmin, browserOn, "enforce.auth.enabled=true", "enforce.auth.schemes="+scheme,
			"authProvider.1=org.apache.zookeeper.server.auth.X509AuthenticationProvider")
		expectOfBothRoutes(t, s, query{"path": "/"}, http.StatusForbidden)
		expectOfBothRoutes(t, s, query{"path": "/absent"}, http.StatusForbidden)
		expectOfBothRoutes(t, s, query{"path": "/", "credentials": []string{"a:b"}}, withDigest)
		for _, route := range []string{"standing", "load", "owner", "history"} {
			equal(t, route+" without "+scheme, browse(t, s, route, query{"path": "/"}, nil), http.StatusForbidden)
		}
	}
}

func TestTheTreeBrowserReadsNothingWithoutAQuorum(t *testing.T) {
	e := servertest.StartEnsemble(t, 2, withAdmin, browserOn)
	s := e.Servers()[0]
	expectOfBothRoutes(t, s, query{"path": "/"}, http.StatusOK)
	e.Servers()[1].Stop()
	for deadline := time.Now().Add(time.Minute); s.Mode() != "" && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	expectOfBothRoutes(t, s, query{"path": "/"}, http.StatusServiceUnavailable)
}

func TestBadQueries(t *testing.T) {
	s := servertest.Start(t, withAdmin, browserOn)
	for _, path := range []string{"zookeeper", "//", "/zookeeper/", "/zookeeper/../zookeeper", "/\x00", strings.Repeat("/a", 1000)} {
		expectOfBothRoutes(t, s, query{"path": path}, http.StatusNotFound)
	}
	for _, body := range []string{"", "[]", `{"path": 1}`, `{"credentials": "a:secret"}`, `{"path": "/` + strings.Repeat("a", 4<<20) + `"}`} {
		status, _, text := send(t, s, http.MethodPost, "/page/znode", body)
		equal(t, fmt.Sprintf("%.30s", body), fmt.Sprint(status, " ", text), `400 {"refusal":"the query is not a JSON object of at most 4 MiB"}`+"\n")
	}
}

func TestPagesOfChildrenHaveEachNameOnce(t *testing.T) {
	s := servertest.Start(t, withAdmin, browserOn, "forceSync=no")
	c, names := connect(t, s), []string{"1", "10", "é", "é1", "日"}
	for i := range 200 {
		names = append(names, fmt.Sprintf("%03d", i))
	}
	for i := range 4 {
		names = append(names, fmt.Sprint("long", i, strings.Repeat("x", 140_000)))
	}
	create(t, c, "/t", zk.WorldACL(zk.PermAll))
	for _, name := range names {
		create(t, c, "/t/"+name, zk.WorldACL(zk.PermAll))
	}
	slices.Sort(names)
	for _, descending := range []bool{false, true} {
		for part, wantPages := range map[string]int{"00": 1, "1": 2, "10": 1, "É": 1, "ONG": 2, "3x": 1, "none": 1, "": 5} {
			want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains(name, strings.ToLower(part)) })
			got, pages, after := []string{}, 0, ""
			for page := (listing{More: true}); page.More && pages < 10; pages++ {
				browse(t, s, "children", query{"path": "/t", "contains": part, "after": after, "descending": descending}, &page)
				for _, child := range page.Children {
					got, after = append(got, child.Name), child.Name
				}
			}
			equal(t, "names that contain "+part, got, want)
			equal(t, "pages of "+part, pages, wantPages)
		}
		slices.Reverse(names)
	}
}
