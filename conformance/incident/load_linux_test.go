//go:build conformance

package incident

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestTopRefreshesOnATerminalAndGivesItBack(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, administered())
	keyboard, terminal, err := pty.Open()
	harness.Check(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	modes := func() *unix.Termios {
		modes, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
		harness.Check(t, err)
		return modes
	}
	var mu sync.Mutex
	var drawn strings.Builder
	go func() { // It ends when the terminal is closed.
		for b := make([]byte, 4096); ; {
			n, err := keyboard.Read(b)
			if err != nil {
				return
			}
			mu.Lock()
			drawn.Write(b[:n])
			mu.Unlock()
		}
	}()
	shows := func(text string) {
		t.Helper()
		harness.Await(t, fmt.Sprintf("%q on the screen", text), func() bool {
			mu.Lock()
			defer mu.Unlock()
			return strings.Contains(drawn.String(), text)
		})
	}
	press := func(key string) {
		_, err := keyboard.WriteString(key)
		harness.Check(t, err)
	}

	before, admin := modes(), administratorOf(t, s)
	admin.env = []string{"TERM=xterm"}
	top := admin.command("top", "--interval", "100ms", "--window", "5m")
	top.Stdin, top.Stdout, top.Stderr = terminal, terminal, terminal
	harness.Check(t, top.Start())
	shows("by requests")
	newLoader(t, s).send(wire.Create("/made-meanwhile", nil, 0))
	shows("/made-meanwhile")
	press("w")
	shows("by writes")
	s.Kill()
	shows("out of date")
	press("q")
	harness.Check(t, top.Wait())
	shows("\x1b[?1049l")
	harness.Equal(t, "the terminal's modes", modes(), before)
}
