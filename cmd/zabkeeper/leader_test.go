package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/transfer"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

const superAuth = "digest:super:secret"

var withSuper = "DigestAuthenticationProvider.superDigest=" + zk.DigestACL(0, "super", "secret")[0].ID

func transferAs(t *testing.T, auth string, to int, args ...string) outcome {
	t.Helper()
	return zabkeeper(t, "", append([]string{"leader", "transfer", "--auth-file", saved(t, auth), "--to", fmt.Sprint(to)}, args...)...)
}

func failedWith(t *testing.T, got outcome, status int, cause string) {
	t.Helper()
	failed(t, got, cause)
	same(t, got.status, status)
}

func leaderID(e *servertest.Ensemble) int { return slices.Index(e.Servers(), e.Leader()) + 1 }

func TestAnAdministratorMovesTheLeader(t *testing.T) {
	t.Parallel()
	logs := t.TempDir()
	e := servertest.StartEnsembleWithObservers(t, 3, 1, "admin.enableServer=true", withSuper, "audit.enable=true", "-Dzookeeper.log.dir="+logs)
	first, observer := leaderID(e), e.Servers()[3]
	next := first%3 + 1
	conn, _, err := zk.Connect([]string{observer.Addr()}, time.Minute, zk.WithLogger(quiet{}))
	noError(t, err)
	defer conn.Close()

	// Everybody has every permission on /, and that must not be enough.
	failedWith(t, transferAs(t, "digest:ann:pw", next, observer.Addr()), statusNoAuth, "superDigest")
	failedWith(t, zabkeeper(t, "", "leader", "transfer", "--to", fmt.Sprint(next), observer.Addr()), statusNoAuth, "ZABKEEPER_AUTH")
	failedWith(t, transferAs(t, superAuth, 9, observer.Addr()), statusFailure, "no server 9; its voters are [1 2 3]")
	failedWith(t, transferAs(t, superAuth, 4, observer.Addr()), statusFailure, "server 4 is an observer")
	failedWith(t, transferAs(t, superAuth, next, "--admin", observer.AdminAddr()), statusFailure, fmt.Sprintf("server %d does", first))
	same(t, succeeded(t, transferAs(t, superAuth, first, observer.Addr())), fmt.Sprintf("Server %d leads already.\n", first))
	same(t, leaderID(e), first)

	mentions(t, succeeded(t, transferAs(t, superAuth, next, observer.Addr())), fmt.Sprintf("Server %d leads now. It took over from server %d in ", next, first))
	same(t, leaderID(e), next)

	noError(t, conn.AddAuth("digest", []byte("super:secret")))
	_, err = conn.SetACL("/zookeeper/config", append(zk.WorldACL(zk.PermRead), zk.DigestACL(zk.PermWrite, "ann", "pw")...), -1)
	noError(t, err)
	admins := observer.AdminAddr() + "," + e.Leader().AdminAddr()
	done := parsed[transfer.Done](t, succeeded(t, transferAs(t, "digest:ann:pw", first, "--json", "--admin", admins)))
	same(t, [2]int64{done.Previous, done.Leader}, [2]int64{int64(next), int64(first)})
	same(t, leaderID(e), first)

	down := e.Servers()[next-1]
	down.Stop()
	failedWith(t, transferAs(t, superAuth, next, observer.Addr()), statusFailure, fmt.Sprintf("server %d does not follow", next))
	failedWith(t, transferAs(t, superAuth, first, down.Addr()), statusUnreachable, "no server answers")

	for _, s := range e.Servers() {
		s.Stop()
	}
	line := func(user string, to int, result string) string {
		return fmt.Sprintf("user=%s\tip=127.0.0.1\toperation=leaderTransfer\tleader=%d\tresult=%s\n", user, to, result)
	}
	mentions(t, string(contentOf(t, filepath.Join(logs, "zookeeper_audit.log"))),
		line("ann,127.0.0.1", next, "failure"), line("super,127.0.0.1", next, "success"), line("ann", first, "success"))
}

func TestSkipACLMakesNoAdministratorOfAStranger(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 3, "admin.enableServer=true", withSuper, "skipACL=yes")
	leader, next := e.Leader(), leaderID(e)%3+1
	failedWith(t, transferAs(t, "digest:ann:pw", next, leader.Addr()), statusNoAuth, "superDigest")
	succeeded(t, transferAs(t, superAuth, next, leader.Addr()))
	same(t, leaderID(e), next)
}

func TestATransferSaysWhatStandsInItsWay(t *testing.T) {
	t.Parallel()
	alone := startRig(t, "", "", withSuper)
	failedWith(t, transferAs(t, superAuth, 1, alone.Addr()), statusFailure, "standalone")
	failedWith(t, transferAs(t, superAuth, 1, "--admin", alone.AdminAddr()), statusFailure, "standalone")
	e := servertest.StartEnsemble(t, 2, withSuper)
	succeeded(t, transferAs(t, superAuth, 1, e.Addrs()[1])) // It needs no admin server.
	same(t, leaderID(e), 1)
	for _, wrong := range []string{"", "transfer", "transfer --to x", "transfer --to 1 --admin a:1 b:2", "transfer --to 1 --timeout 0s"} {
		same(t, zabkeeper(t, "", strings.Fields("leader "+wrong)...).status, statusUsage)
	}
}
