package gss

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/zabkeeper/zabkeeper/server/internal/kerberos"
)

const (
	maxSkew         = 5 * time.Minute
	maxTicketToken  = 64 << 10
	noSecurityLayer = 1
)

type server struct {
	keyTab, principal string
	replays           replays
}

// Accept implements kerberos.Server.
func (s *server) Accept(from netip.Addr) func([]byte) ([]byte, string, error) {
	a := &acceptor{server: s, from: from}
	a.next = a.checkTicket
	return func(token []byte) ([]byte, string, error) {
		reply, err := a.next(token)
		return reply, a.user, err
	}
}

// An acceptor is the server's side of one exchange.
type acceptor struct {
	next      func(token []byte) ([]byte, error) // Handles the next token.
	user      string                             // Set to principal by the last step.
	server    *server
	from      netip.Addr
	context   securityContext
	principal string
}

func (a *acceptor) checkTicket(token []byte) ([]byte, error) {
	request, err := a.verified(token)
	if err != nil {
		return nil, err
	}
	ticket, authenticator := &request.Ticket.DecryptedEncPart, &request.Authenticator
	a.principal = ticket.CName.PrincipalNameString() + "@" + ticket.CRealm
	if !a.server.replays.isNew(request.EncryptedAuthenticator.Cipher) {
		return nil, fmt.Errorf("the request of %q is a replay", a.principal)
	}
	a.context = securityContext{ticket.Key, uint32(authenticator.SeqNumber), true}
	if authenticator.SubKey.KeyValue != nil {
		a.context.key = authenticator.SubKey
	}
	if options := request.APOptions; options.At(flags.APOptionMutualRequired) == 0 {
		return a.offer(nil)
	}
	a.context.sequence, a.next = 1, a.offer
	return replyTo(request, a.context.sequence)
}

func (a *acceptor) verified(token []byte) (request *messages.APReq, err error) {
	defer func() { // The library indexes into what a stranger has sent without checking it.
		if recover() != nil {
			err = errors.New("the Kerberos request is malformed")
		}
	}()
	var t spnego.KRB5Token
	if len(token) > maxTicketToken || t.Unmarshal(token) != nil || !t.IsAPReq() {
		return nil, errors.New("the token is no Kerberos request; the other side may be using DIGEST-MD5")
	}
	s, ticket := a.server, &t.APReq.Ticket
	service := ticket.SName.PrincipalNameString() + "@" + ticket.Realm
	if s.principal != kerberos.AnyPrincipal && !strings.EqualFold(service, s.principal) {
		return nil, fmt.Errorf("the ticket is for %.200q, and this server is %s", service, s.principal)
	}
	keys, err := readKeyTab(s.keyTab) // It is read for each ticket, so that keys can be rotated.
	if err != nil {
		return nil, err
	}
	keys = keysOf(keys, service)
	if len(keys.Entries) == 0 {
		return nil, fmt.Errorf("the ticket is for %.200q, of which %s has no key", service, s.keyTab)
	}
	if _, _, err := keys.GetEncryptionKey(ticket.SName, ticket.Realm, ticket.EncPart.KVNO, ticket.EncPart.EType); err != nil {
		ticket.EncPart.KVNO = 0 // Try the newest key, as Java does. A keytab made from a password has an arbitrary version.
	}
	if ok, err := t.APReq.Verify(keys, maxSkew, types.HostAddressFromNetIP(a.from.AsSlice()), nil); !ok {
		return nil, fmt.Errorf("the ticket is not accepted: %w", err)
	}
	return &t.APReq, nil
}

func replyTo(request *messages.APReq, sequence uint32) ([]byte, error) {
	part, err := asn1.Marshal(messages.EncAPRepPart{
		CTime: request.Authenticator.CTime, Cusec: request.Authenticator.Cusec, SequenceNumber: int64(sequence),
	})
	if err != nil {
		return nil, err
	}
	encrypted, err := crypto.GetEncryptedData(asn1tools.AddASNAppTag(part, asnAppTag.EncAPRepPart),
		request.Ticket.DecryptedEncPart.Key, keyusage.AP_REP_ENCPART, 0)
	if err != nil {
		return nil, err
	}
	reply, err := asn1.Marshal(messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP, EncPart: encrypted})
	return frame(2, asn1tools.AddASNAppTag(reply, asnAppTag.APREP)), err
}

// frame wraps a Kerberos message in a GSSAPI token.
func frame(kind byte, message []byte) []byte {
	mechanism, _ := asn1.Marshal(gssapi.OIDKRB5.OID()) // Encoding a constant cannot fail.
	return asn1tools.AddASNAppTag(slices.Concat(mechanism, []byte{kind, 0}, message), 0)
}

func (a *acceptor) offer([]byte) ([]byte, error) {
	a.next = a.checkChoice
	return a.context.sign([]byte{noSecurityLayer, 0, 0, 0})
}

// checkChoice ends the exchange. It ignores the name that the client asks to act as.
func (a *acceptor) checkChoice(token []byte) ([]byte, error) {
	if err := a.context.verify(token); err != nil {
		return nil, err
	}
	a.user = a.principal
	return nil, nil
}

// A securityContext signs one token and verifies one token, as RFC 4121 describes.
type securityContext struct {
	key      types.EncryptionKey
	sequence uint32
	accepts  bool
}

func usage(byAcceptor bool) uint32 {
	if byAcceptor {
		return keyusage.GSSAPI_ACCEPTOR_SEAL
	}
	return keyusage.GSSAPI_INITIATOR_SEAL
}

func (c *securityContext) sign(payload []byte) ([]byte, error) {
	if !slices.Contains(aesTypes, c.key.KeyType) {
		return nil, fmt.Errorf("the session key has the encryption type %d, and only AES is supported", c.key.KeyType)
	}
	t := gssapi.WrapToken{SndSeqNum: uint64(c.sequence), Payload: payload}
	if c.accepts {
		t.Flags = 1
	}
	if err := t.SetCheckSum(c.key, usage(c.accepts)); err != nil {
		return nil, err
	}
	t.EC = uint16(len(t.CheckSum))
	return t.Marshal()
}

// verify checks the signature of an offer or a choice, and that it allows going without a security layer.
func (c *securityContext) verify(token []byte) error {
	var t gssapi.WrapToken
	if err := t.Unmarshal(token, !c.accepts); err != nil {
		return fmt.Errorf("the security layers: %w", err)
	}
	if ok, _ := t.Verify(c.key, usage(!c.accepts)); !ok { // The library's error is dropped, because it reveals the right checksum.
		return errors.New("the signature of the security layers is wrong")
	}
	if len(t.Payload) < 4 || t.Payload[0]&noSecurityLayer == 0 {
		return errors.New("the other side wants a security layer; use TLS for that")
	}
	return nil
}

// replays remembers each authenticator for at least as long as its time is within the allowed
// clock skew. Without that, somebody who recorded a client's token could present it again.
type replays struct {
	mu            sync.Mutex
	recent, older map[[sha256.Size]byte]bool
	since         time.Time
}

func (r *replays) isNew(authenticator []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > 2*maxSkew {
		r.recent, r.older, r.since = map[[sha256.Size]byte]bool{}, r.recent, time.Now()
	}
	sum := sha256.Sum256(authenticator)
	seen := r.recent[sum] || r.older[sum]
	r.recent[sum] = true
	return !seen
}
