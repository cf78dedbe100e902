package word

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func TestAnswersAndRefusals(t *testing.T) {
	e := servertest.StartEnsemble(t, 2, "4lw.commands.whitelist=srvr")
	leader := e.Leader()
	if answer, err := Ask(t.Context(), leader.Addr(), "srvr"); Fields(answer, ": ")["Mode"] != "leader" {
		t.Errorf("srvr: %q, %v", answer, err)
	}
	if _, err := Ask(t.Context(), leader.Addr(), "mntr"); !errors.Is(err, errNotAllowed) {
		t.Errorf("mntr: %v", err)
	}
	for _, s := range e.Servers() {
		s.Stop()
	}
	leader.Restart()
	if _, err := Ask(t.Context(), leader.Addr(), "srvr"); !errors.Is(err, ErrNotServing) {
		t.Errorf("without a quorum: %v", err)
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Ask(ctx, silent.Addr().String(), "srvr"); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}
