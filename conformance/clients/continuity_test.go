//go:build conformance

package clients

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A holder is the clients of one library. On each of two members, a client holds a lock while a rival waits for it on
// the other, and it writes and watches all the time.
type holder interface {
	// check waits for further writes, and fails the test if a client has ever seen a change of state.
	check(*testing.T)
	// passOn releases the locks, and fails the test unless the rivals get them.
	passOn(*testing.T)
}

// This test is not parallel: a member that the other tests' JVMs starve for long enough lets its clients go, and is
// right to.
func TestNoClientNoticesFiftyLossesOfTheLeader(t *testing.T) {
	const kind = harness.ZabKeeper
	n := harness.PrepareNetwork(t, 3, 1, harness.Administered(harness.Config{}))
	harness.Check(t, n.Start(kind, kind, kind, kind))
	follower, observer := n.Ensemble[0], n.Ensemble[3]
	kazoo, err := harness.Python("-B", "kazoo/holder.py")
	harness.Check(t, err)
	holders := []holder{
		startProgram(t, "Curator", append(curator(t, "curator.Holder"), follower.Addr, observer.Addr)),
		startProgram(t, "kazoo", append(kazoo, follower.Addr, observer.Addr)),
		startGoHolder(t, follower, observer),
		startGoHolder(t, observer, follower),
	}
	check := func() {
		for _, h := range holders {
			h.check(t)
		}
	}
	check()

	losses := []harness.Loss{harness.Killed, harness.Stopped, harness.Frozen, harness.CutOff}
	for i := range 50 {
		old, err := n.Leader()
		harness.Check(t, err)
		if old == follower { // The clients' own member must not be the one that is lost.
			old = n.Ensemble[1+i%2]
			harness.Check(t, n.Transfer(old.ID))
			check()
		}
		how := losses[i%len(losses)]
		t.Logf("loss %d: %s of member %d", i+1, how, old.ID)
		harness.Check(t, n.Lose(old, how))
		_, err = n.Without(old).Leader()
		harness.Check(t, err)
		check()
		harness.Check(t, n.Regain(old, how, kind))
	}
	check()
	for _, h := range holders {
		h.passOn(t)
	}
}

// A program is a holder in a process of its own. It answers each line of its input with OK after a check, and passes
// its locks on when the input ends. If anything fails, it exits.
type program struct {
	*harness.Process
	name   string
	input  io.WriteCloser
	output *bufio.Scanner
}

func startProgram(t *testing.T, name string, argv []string) program {
	p := program{name: name}
	p.Process, p.input, p.output = converse(t, exec.Command(argv[0], argv[1:]...))
	return p
}

func (p program) check(t *testing.T) {
	t.Helper()
	if _, err := fmt.Fprintln(p.input); err != nil || !p.output.Scan() || p.output.Text() != "OK" {
		t.Fatalf("%s has failed:\n%s", p.name, p.Log())
	}
}

func (p program) passOn(t *testing.T) {
	t.Helper()
	harness.Check(t, p.input.Close())
	harness.Equal(t, "the status of "+p.name, harness.ExitStatus(t, p.Process), 0)
}
