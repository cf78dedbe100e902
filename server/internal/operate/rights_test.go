package operate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

const superDigest = "DigestAuthenticationProvider.superDigest=super:D/InIHSb7yEEbrWz8b9l71RjZJU=" // The password is test.

// command returns the result of a command that must succeed. With an empty credential the caller is a stranger.
func command[R any](t *testing.T, s *servertest.Server, credential, name string, params any) (result R) {
	t.Helper()
	conn, _ := openControl(t, s)
	defer conn.Close()
	if credential != "" {
		if err := conn.Call(t.Context(), control.Auth, control.Credential{Scheme: "digest", Secret: []byte(credential)}, nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := conn.Call(t.Context(), name, params, &result); err != nil {
		t.Fatal(name, ": ", err)
	}
	return result
}

func TestTheHashOfATreeIsNoHelpInGuessingWhatItHolds(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	first, second := command[control.Verification](t, s, "", control.Verify, nil), command[control.Verification](t, s, "", control.Verify, nil)
	if first.Zxid != second.Zxid || first.Trees[0].Hash == second.Trees[0].Hash {
		t.Errorf("the hash follows from the tree alone: %+v and %+v", first, second)
	}
}

func TestAMemberWithoutAQuorumSaysThatItsSizesMayBeOld(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 2)
	e.Wait()
	s := e.Servers()[0]
	isStale := func() bool { return command[control.Usage](t, s, "", control.DiskUsage, nil).Stale }
	if isStale() {
		t.Error("a member that serves calls its tree stale")
	}
	e.Servers()[1].Stop()
	for deadline := time.Now().Add(time.Minute); !isStale(); {
		if time.Now().After(deadline) {
			t.Fatal("a member without a quorum does not call its tree stale")
		}
	}
}

func TestStrangersCannotHaveAMemberConnectToTheOthersAtAnyRate(t *testing.T) {
	t.Parallel()
	s, began := servertest.Start(t), time.Now()
	for range 26 {
		command[control.EnsembleStatus](t, s, "", control.Ensemble, nil)
	}
	if took := time.Since(began); took < 500*time.Millisecond {
		t.Errorf("26 surveys were answered within %v, which is more than 50 a second", took)
	}
}

func TestOddParametersAreRefused(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, superDigest)
	type object = map[string]any
	for name, all := range map[string][]object{
		control.Top:          {{"path": "/a/"}, {"limit": -1}, {"depth": -1}, {"window_ms": int64(1) << 62}, {"order": "x"}},
		control.DiskUsage:    {{"path": "a"}, {"path": "/\x00"}, {"limit": int64(1) << 30}},
		control.History:      {nil, {"path": "//"}, {"path": "/", "limit": -1}, {"path": "/", "since": object{"zxid": "-1"}}},
		control.Owner:        {{"path": "a"}, {"path": "/zookeeper/"}},
		control.ExportAsOf:   {nil, {"path": "/", "as_of": object{"zxid": "0x7fffffffffffffff"}}},
		control.CloseSession: {nil, {"session": "0"}},
	} {
		for _, params := range all {
			conn, _ := openControl(t, s)
			_ = conn.Call(t.Context(), control.Auth, control.Credential{Scheme: "digest", Secret: []byte("super:test")}, nil) // A failure shows below.
			if err := conn.Call(t.Context(), name, params, nil); err == nil || strings.Contains(err.Error(), "administrator") {
				t.Errorf("%s with %v gives %v", name, params, err)
			} else {
				wantRefusal(t, err, "")
			}
			conn.Close()
		}
	}
}
