//go:build apps

package kubernetes

import (
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/certtest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// storeCertificate writes the Secret `tls` as cert-manager would, with a new certificate from the first of the trusted CAs.
func (e trio) storeCertificate(subject string, trusted ...*certtest.Cert) {
	e.t.Helper()
	cert := trusted[0].Issue(e.t, subject, "zabkeeper", e.Host("zabkeeper"), e.Host("*.zabkeeper-headless"))
	key, _ := pem.Decode([]byte(harness.ReadFile(e.t, cert.KeyStore)))
	var authorities string
	for _, ca := range trusted {
		authorities += harness.ReadFile(e.t, ca.TrustStore)
	}
	e.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: tls}, type: kubernetes.io/tls, stringData: {tls.crt: %q, tls.key: %q, ca.crt: %q}}",
		harness.ReadFile(e.t, cert.TrustStore), pem.EncodeToMemory(key), authorities))
}

func (e trio) dialTLS(i int, port string, config *tls.Config) (*tls.Conn, error) {
	config.ServerName = e.Host(e.name(i))
	return tls.DialWithDialer(&net.Dialer{Timeout: wire.Patience}, "tcp", net.JoinHostPort(config.ServerName, port), config)
}

// waitCertificate waits until every pod shows clients and peers a certificate with this subject from this CA.
func (e trio) waitCertificate(subject string, ca *certtest.Cert) {
	e.t.Helper()
	client := ca.Issue(e.t, "client")
	for i := range 3 {
		for _, port := range []string{"2281", "3888"} {
			e.Wait(fmt.Sprintf("the certificate %q on %s:%s", subject, e.pod(i), port), func() bool {
				conn, err := e.dialTLS(i, port, ca.Client(client))
				if err != nil {
					return false
				}
				defer conn.Close()
				return conn.ConnectionState().PeerCertificates[0].Subject.CommonName == subject
			})
		}
	}
}

// exchange sends a frame and reads one.
func exchange(conn net.Conn, frame []byte) error {
	var length [4]byte
	_, err := conn.Write(frame)
	if err = errors.Join(err, conn.SetDeadline(time.Now().Add(wire.Patience))); err == nil {
		_, err = io.ReadFull(conn, length[:])
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(length[:])))
	}
	return errors.Join(err, conn.SetDeadline(time.Time{}))
}

func TestACertificateIsRenewedWithoutARestart(t *testing.T) {
	t.Parallel()
	e := newTrio(t)
	oldCA, newCA := certtest.SelfSigned(t, "old CA"), certtest.SelfSigned(t, "new CA")
	e.storeCertificate("first", oldCA)
	e.install("{tls: {clients: accept, peers: require, existingSecret: tls}, settings: {maxSessionTimeout: 600000, " + calm + "}}")
	e.waitCertificate("first", oldCA)
	pods := e.uids()
	l := startLoad(t, e.Namespace, e.name(0), e.name(1), e.name(2))
	epoch := func() int64 { return e.session(0).Do(t, wire.Create("/epoch-", nil, wire.Sequential))[0].Zxid >> 32 }
	epochBefore := epoch()
	openSession := func(server, issuer *certtest.Cert) (net.Conn, error) {
		conn, err := e.dialTLS(0, "2281", server.Client(issuer.Issue(t, "client")))
		harness.Check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn, exchange(conn, wire.Hello{Timeout: 600_000, Password: make([]byte, 16)}.Frame())
	}
	early, err := openSession(oldCA, oldCA)
	harness.Check(t, err)

	// A plain renewal, which also brings the next CA. Then a certificate from that CA, and then the end of the old one.
	e.storeCertificate("renewed", oldCA, newCA)
	e.waitCertificate("renewed", oldCA)
	e.storeCertificate("moved", newCA, oldCA)
	e.waitCertificate("moved", newCA)
	harness.Check(t, exchange(early, wire.Req(wire.OpPing).Frame(wire.XidPing)))
	e.storeCertificate("last", newCA)
	e.waitCertificate("last", newCA)
	if _, err := openSession(newCA, oldCA); err == nil {
		t.Error("a client of the CA that was withdrawn got a session")
	}
	_, err = openSession(newCA, newCA)
	harness.Check(t, err)

	harness.Equal(t, "the pods", e.uids(), pods)
	harness.Equal(t, "the epoch", epoch(), epochBefore)
	harness.Equal(t, "the reconnections", l.stop().Reconnects, 0)

	// The others' links are still those of the old CA. They must make new ones, with a pod that has never known it.
	leader := e.leader()
	e.Kubectl("delete", "pod", e.pod(leader), "--wait=false")
	e.waitReplaced(leader, pods[leader])
	e.WaitRollout("zabkeeper")
	e.wantSound()
}
