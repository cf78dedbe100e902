//go:build conformance

package monitoring

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

var screenshots = flag.String("screenshots", "", "keep pictures of the page in this directory")

type object = map[string]any

// A browser is Chromium with one tab, driven by the DevTools protocol over a pair of pipes.
type browser struct {
	t        *testing.T
	out, in  *os.File
	messages *bufio.Reader
	lastID   int
	session  string
	faults   []string // exceptions, dialogs, and what the Content-Security-Policy stopped
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	commands, out, err := os.Pipe()
	harness.Check(t, err)
	in, answers, err := os.Pipe()
	harness.Check(t, err)
	chromium, err := harness.Debian("chromium", "chromium")
	harness.Check(t, err)
	cmd := exec.Command(chromium, "--headless", "--hide-scrollbars", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(),
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // Chromium does not start as root otherwise.
	}
	cmd.ExtraFiles = []*os.File{commands, answers}
	process := harness.Run(t, cmd)
	_, _ = commands.Close(), answers.Close()

	b := &browser{t: t, out: out, in: in, messages: bufio.NewReader(in)}
	t.Cleanup(func() {
		_ = out.Close() // Closing the pipe ends Chromium and its children.
		if _, err := process.Wait(); err != nil || len(b.faults) > 0 {
			t.Errorf("the browser: %v\n%s", err, strings.Join(b.faults, "\n"))
		}
		_ = in.Close()
	})
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.call(domain+".enable", object{}, nil)
	}
	b.window(1280, "light")
	return b
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	harness.Check(b.t, b.try(method, params, result))
}

func (b *browser) try(method string, params object, result any) error {
	b.t.Helper()
	b.lastID++
	command, _ := json.Marshal(object{"id": b.lastID, "sessionId": b.session, "method": method, "params": params})
	_, err := b.out.Write(append(command, 0))
	harness.Check(b.t, err)
	harness.Check(b.t, b.in.SetReadDeadline(time.Now().Add(harness.Patience)))
	for {
		text, err := b.messages.ReadBytes(0)
		harness.Check(b.t, err)
		var m struct {
			ID                    int
			Method                string
			Params, Result, Error json.RawMessage
		}
		harness.Check(b.t, json.Unmarshal(text[:len(text)-1], &m))
		switch {
		case m.ID != b.lastID:
			b.recordEvent(m.Method, string(m.Params))
		case m.Error != nil:
			return fmt.Errorf("%s: %s", method, m.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(m.Result, result)
		}
	}
}

func (b *browser) recordEvent(method, params string) {
	if method == "Runtime.exceptionThrown" || method == "Page.javascriptDialogOpening" ||
		method == "Log.entryAdded" && strings.Contains(params, `"source":"security"`) {
		b.faults = append(b.faults, method+" "+params)
	}
}

// eval returns the value of a JavaScript expression, as text.
func (b *browser) eval(expression string) (string, error) {
	b.t.Helper()
	var r struct {
		Result           struct{ Value, Description string }
		ExceptionDetails any
	}
	err := b.try("Runtime.evaluate", object{"expression": "String(" + expression + ")"}, &r)
	if r.ExceptionDetails != nil {
		err = fmt.Errorf("%s: %s", expression, r.Result.Description)
	}
	return r.Result.Value, err
}

// await waits until the value of an expression matches pattern, and returns it.
func (b *browser) await(expression, pattern string) (value string) {
	b.t.Helper()
	want := regexp.MustCompile(pattern)
	harness.Check(b.t, harness.Poll(func() (err error) {
		if value, err = b.eval(expression); err == nil && !want.MatchString(value) {
			time.Sleep(40 * time.Millisecond)
			return fmt.Errorf("%s is %.2000q, want %s", expression, value, pattern)
		}
		return err
	}))
	return value
}

// see waits until the visible text of the selected elements matches pattern. Each element gives one line of that text,
// in which every run of white space is a single space.
func (b *browser) see(selector, pattern string) string {
	b.t.Helper()
	return b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility())
		.map((e) => e.innerText.replace(/\s+/g, " ").trim()).join("\n")`, selector), pattern)
}

func exactly(lines ...string) string { return "^" + regexp.QuoteMeta(strings.Join(lines, "\n")) + "$" }

func (b *browser) open(s *harness.Server, hash string) {
	b.t.Helper()
	b.visit("http://"+s.AdminAddr+"/", hash)
}

func (b *browser) visit(address, hash string) {
	b.t.Helper()
	b.call("Page.navigate", object{"url": address + hash}, nil)
	b.await("location.origin + location.pathname + document.readyState", exactly(address+"complete"))
}

// everything is all that the page holds, shown or not, with its title, its address and the values of its fields.
const everything = `document.documentElement.outerHTML + location.href + JSON.stringify(history.state) +
	[...document.querySelectorAll("input")].map((e) => e.value)`

// lacks checks that the page has none of the texts now, and does not wait for that.
func (b *browser) lacks(texts ...string) {
	b.t.Helper()
	all := b.await(everything, "")
	for _, text := range texts {
		if at := strings.Index(all, text); at >= 0 {
			b.t.Errorf("the page has %q in %q", text, all[max(at-100, 0):at+len(text)])
		}
	}
}

func (b *browser) choose(selector, value string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`(e => (e.value = %q, e.dispatchEvent(new Event("change"))))(document.querySelector(%q))`, value, selector), "true")
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("(e => e.checkVisibility() && (e.focus(), e.click(), true))(document.querySelector(%q))", selector), "true")
}

// fill replaces the content of a field by typing text.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("(e => (e.focus(), e.select(), document.activeElement === e))(document.querySelector(%q))", selector), "true")
	b.call("Input.insertText", object{"text": text}, nil)
}

func (b *browser) window(width int, scheme string) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// overflowing lists the elements that reach out of the window or out of their card. Only data may need scrolling sideways.
const overflowing = `[...document.querySelectorAll("body *")].filter((e) => e.checkVisibility() && !e.closest("pre *, svg *") &&
	e.getBoundingClientRect().right > (e.parentElement.closest(".card") ?? document.body).getBoundingClientRect().right - 8)
	.map((e) => e.outerHTML.slice(0, 80))`

// look checks that the page fits both a wide and a narrow window. With -screenshots it also saves pictures.
func (b *browser) look(name string) {
	b.t.Helper()
	for _, w := range []struct {
		width  int
		scheme string
	}{{320, "light"}, {360, "dark"}, {1400, "dark"}, {1280, "light"}} {
		b.window(w.width, w.scheme)
		b.await("document.documentElement.scrollWidth <= innerWidth", "true")
		b.await(overflowing, "^$")
		if *screenshots != "" {
			var picture struct{ Data []byte }
			b.call("Page.captureScreenshot", object{"captureBeyondViewport": true}, &picture)
			harness.Check(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, w.width)), picture.Data, 0o644))
		}
	}
}
