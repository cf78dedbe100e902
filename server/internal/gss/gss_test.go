package gss

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Real clients and a real KDC are in conformance/security.

var loopback = netip.MustParseAddr("127.0.0.1")

type (
	initiatorStep = func([]byte) ([]byte, bool, error)
	acceptorStep  = func([]byte) ([]byte, string, error)
)

// converse runs an exchange and returns the user that the server accepts. Each token passes through tamper.
func converse(i initiatorStep, a acceptorStep, tamper func([]byte) []byte) (user string, err error) {
	var token []byte
	for proved := false; err == nil && (!proved || user == ""); {
		if token, proved, err = i(tamper(token)); err == nil && user == "" {
			token, user, err = a(tamper(token))
		}
	}
	return user, err
}

// kerberized returns a server, and a function that begins an exchange with a ticket that expires at a given time.
func kerberized(t testing.TB) (*server, func(end time.Time) initiatorStep) {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	const etype = etypeID.AES128_CTS_HMAC_SHA1_96
	keys, file := keytab.New(), filepath.Join(t.TempDir(), "keytab")
	must(keys.AddEntry("zookeeper/a", "R", "secret", time.Now(), 1, etype))
	data, err := keys.Marshal()
	must(err)
	must(os.WriteFile(file, data, 0o600))
	return &server{keyTab: file, principal: "zookeeper/a@R"}, func(end time.Time) initiatorStep {
		start := end.Add(-time.Hour)
		ticket, key, err := messages.NewTicket(types.NewPrincipalName(1, "alice"), "R", types.NewPrincipalName(1, "zookeeper/a"), "R",
			types.NewKrbFlags(), keys, etype, 1, start, start, end, end)
		must(err)
		// The client claims a realm that is not its ticket's. The server must go by the ticket.
		i := &initiator{client: &ticketHolder{principal: "alice@CLAIMED"}}
		i.next = func([]byte) ([]byte, error) { return i.present(ticket, key) }
		return i.step
	}
}

func TestGSSAPI(t *testing.T) {
	server, login := kerberized(t)
	var tokens [][]byte
	record := func(token []byte) []byte {
		tokens = append(tokens, token)
		return token
	}
	valid := time.Now().UTC().Add(time.Minute)
	if user, err := converse(login(valid), server.Accept(loopback), record); user != "alice@R" || err != nil {
		t.Fatalf("got %q and %v", user, err)
	}
	if _, _, err := server.Accept(loopback)(tokens[1]); err == nil || !strings.Contains(err.Error(), "replay") {
		t.Errorf("a replay gives %v", err)
	}
	if user, err := converse(login(valid.Add(-time.Hour)), server.Accept(loopback), record); err == nil {
		t.Errorf("an expired ticket gives %q", user)
	}
	for spoilt := 1; spoilt <= 3; spoilt++ {
		n := -1
		user, err := converse(login(valid), server.Accept(loopback), func(token []byte) []byte {
			n++
			if n == spoilt {
				token[len(token)-1] ^= 1
			}
			return token
		})
		if user != "" || err == nil {
			t.Errorf("with token %d changed: got %q and %v", spoilt, user, err)
		}
	}
}

func TestAKeyOfAnotherVersionIsTried(t *testing.T) {
	for password, want := range map[string]string{"secret": "alice@R", "other": ""} {
		server, login := kerberized(t)
		keys := keytab.New()
		err := keys.AddEntry("zookeeper/a", "R", password, time.Now(), 7, etypeID.AES128_CTS_HMAC_SHA1_96)
		data, marshalErr := keys.Marshal()
		if err := errors.Join(err, marshalErr, os.WriteFile(server.keyTab, data, 0o600)); err != nil {
			t.Fatal(err)
		}
		if user, err := converse(login(time.Now().UTC().Add(time.Minute)), server.Accept(loopback), slices.Clone); user != want {
			t.Errorf("with the key of %q: got %q and %v", password, user, err)
		}
	}
}

func FuzzGSSAPI(f *testing.F) {
	server, login := kerberized(f)
	token, _, _ := login(time.Now().UTC().Add(time.Minute))(nil)
	f.Add(token)
	f.Fuzz(func(t *testing.T, token []byte) {
		a := Library{}.NewServer(server.keyTab, server.principal).Accept(loopback)
		for range 3 {
			_, user, err := a(token)
			if user != "" {
				t.Errorf("a ticket alone gives %q", user)
			}
			if err != nil {
				break
			}
		}
	})
}
