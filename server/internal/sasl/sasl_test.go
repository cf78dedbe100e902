package sasl

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/server/internal/config"
)

// Real clients and a real KDC are in conformance/security.

var (
	loopback = netip.MustParseAddr("127.0.0.1")
	users    = &config.Login{Users: map[string]string{"alice": "secret", `"zoë\`: "é€", "": ""}}
)

// converse runs an exchange and returns the user that the server accepts. Each token passes through tamper.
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
