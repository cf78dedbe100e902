package sasl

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

	"github.com/zabkeeper/zabkeeper/server/internal/config"
)

// Real clients and a real KDC are in conformance/security.

var (
	loopback = netip.MustParseAddr("127.0.0.1")
	users    = &config.Login{Users: map[string]string{"alice": "secret", `"zoë\`: "é€", "": ""}}
)

// converse returns the user. Each token passes through tamper.
func converse(i *Initiator, a *Acceptor, tamper func([]byte) []byte) (user string, err error) {
	var token []byte
	for proved := false; err == nil && (!proved || user == ""); {
		if token, proved, err = i.Step(tamper(token)); err == nil && user == "" {
			token, user, err = a.Step(tamper(token))
		}
	}
	return user, err
}

func digestLogin(user, password string) *Initiator {
	return NewClient(&config.Login{User: user, Password: password}, "").Initiate(Quorum, "")
}

func TestTheProofsOfTheRFCsExample(t *testing.T) {
	d := directives{"realm": "elwood.innosoft.com", "nonce": "OA6MG9tEQGm2hh", "cnonce": "OA6MHXh6VqTrRk", "digest-uri": "imap/elwood.innosoft.com"}
	got := d.proof("chris", "secret", "AUTHENTICATE") + " " + d.proof("chris", "secret", "")
	if got != "d388dad90d4bbd760a152321f2143af7 ea40f60335c427b5527b84dbabcdfffd" {
		t.Errorf("got %s", got)
	}
}

func TestDigestMD5(t *testing.T) {
	for _, c := range []struct{ user, password, old, new, failure string }{
		{"alice", "secret", "", "", ""},
		{`"zoë\`, "é€", "", "", ""},
		{"alice", "secret", ",qop=auth", " , qop = \"auth\",,", ""},
		{"alice", "Secret", "", "", `the password of "alice" is wrong`},
		{"bob", "", "", "", "not in the JAAS file"},
		{"", "", "", "", "not in the JAAS file"},
		{"alice", "secret", `,nonce="`, `,nonce="old`, "not to this challenge"},
		{"alice", "secret", "qop=auth", "qop=auth-conf", "the qop auth"},
		{"alice", "secret", `uri="zookeeper-quorum`, `uri="zookeeper`, "the digest-uri"},
		{"alice", "secret", "qop=auth", `username="root"`, "repeats a directive"},
		{"alice", "secret", "qop=auth", `authzid="root"`, "is wrong"},
		{"alice", "secret", "qop=auth", "x=" + strings.Repeat("x", maxDigestToken), "too long"},
		{"alice", "secret", "rspauth=", "rspauth=0", "does not prove"},
	} {
		a := NewServer(Quorum, users).Accept(loopback)
		user, err := converse(digestLogin(c.user, c.password), a, func(token []byte) []byte {
			return []byte(strings.Replace(string(token), c.old, c.new, 1))
		})
		if c.failure == "" && (err != nil || user != c.user) || c.failure != "" && (err == nil || !strings.Contains(err.Error(), c.failure)) {
			t.Errorf("%.100v: got %q and %v", c, user, err)
		}
		if _, user, err := a.Step(nil); user != "" || err == nil {
			t.Errorf("%.100v: a second try gives %q and %v", c, user, err)
		}
	}
}

// kerberized returns a server, and what begins an exchange with a ticket that ends at some time.
func kerberized(t testing.TB) (*Server, func(end time.Time) *Initiator) {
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
	return NewServer(Clients, &config.Login{KeyTab: file, Principal: "zookeeper/a@R"}), func(end time.Time) *Initiator {
		start := end.Add(-time.Hour)
		ticket, key, err := messages.NewTicket(types.NewPrincipalName(1, "alice"), "R", types.NewPrincipalName(1, "zookeeper/a"), "R",
			types.NewKrbFlags(), keys, etype, 1, start, start, end, end)
		must(err)
		// It claims another realm than its ticket's.
		i := &gssInitiator{Initiator: &Initiator{}, client: NewClient(&config.Login{Principal: "alice@CLAIMED"}, "")}
		i.next = func([]byte) ([]byte, error) { return i.present(ticket, key) }
		return i.Initiator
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
	if _, _, err := server.Accept(loopback).Step(tokens[1]); err == nil || !strings.Contains(err.Error(), "replay") {
		t.Errorf("a replay gives %v", err)
	}
	if user, err := converse(login(valid.Add(-time.Hour)), server.Accept(loopback), record); err == nil {
		t.Errorf("an expired ticket gives %q", user)
	}
	for spoilt := 1; spoilt <= 3; spoilt++ {
		n := -1
		user, err := converse(login(valid), server.Accept(loopback), func(token []byte) []byte {
			if n++; n == spoilt {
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
		if err := errors.Join(err, marshalErr, os.WriteFile(server.login.KeyTab, data, 0o600)); err != nil {
			t.Fatal(err)
		}
		if user, err := converse(login(time.Now().UTC().Add(time.Minute)), server.Accept(loopback), slices.Clone); user != want {
			t.Errorf("with the key of %q: got %q and %v", password, user, err)
		}
	}
}

func FuzzDigestMD5(f *testing.F) {
	challenge, _, _ := NewServer(Quorum, users).Accept(loopback).Step(nil)
	i := digestLogin("alice", "secret")
	_, _, _ = i.Step(nil)
	response, _, _ := i.Step(challenge)
	f.Add(challenge)
	f.Add(response)
	f.Fuzz(func(t *testing.T, token []byte) {
		a, i := NewServer(Quorum, users).Accept(loopback), digestLogin("alice", "secret")
		for range 3 {
			_, user, _ := a.Step(token)
			if _, proved, _ := i.Step(token); user != "" || proved {
				t.Errorf("a token that knows no nonce gives %q and %v", user, proved)
			}
		}
	})
}

func FuzzGSSAPI(f *testing.F) {
	server, login := kerberized(f)
	token, _, _ := login(time.Now().UTC().Add(time.Minute)).Step(nil)
	f.Add(token)
	f.Fuzz(func(t *testing.T, token []byte) {
		a := NewServer(Clients, server.login).Accept(loopback)
		for range 3 {
			if _, user, _ := a.Step(token); user != "" {
				t.Errorf("a ticket alone gives %q", user)
			}
		}
	})
}
