package gss

import (
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// A ticketHolder is a kerberos.Client.
type ticketHolder struct {
	keyTab, principal, krb5Conf string
	ticketCache                 string // It is used in place of the keyTab, unless it is empty.

	mu      sync.Mutex
	session *client.Client // It keeps the tickets, so that an election does not need the KDC.
}

// Initiate implements kerberos.Client.
func (c *ticketHolder) Initiate(principal string) func([]byte) ([]byte, bool, error) {
	i := &initiator{client: c, principal: principal}
	i.next = i.begin
	return i.step
}

// Close implements kerberos.Client.
func (c *ticketHolder) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil {
		c.session.Destroy()
		c.session = nil
	}
}

func (c *ticketHolder) logIn() error {
	if c.ticketCache != "" {
		return c.takeCache()
	}
	keys, err := readKeyTab(c.keyTab)
	if err != nil {
		return err
	}
	conf, err := readConf(c.krb5Conf)
	if err != nil {
		return err
	}
	keys, conf.LibDefaults.DefaultTktEnctypeIDs = loginKeys(keys, c.principal)
	conf.LibDefaults.DefaultTGSEnctypeIDs = aesTypes
	name, realm, _ := strings.Cut(c.principal, "@")
	c.session = client.NewWithKeytab(name, realm, keys, conf, client.DisablePAFXFAST(true))
	return c.session.Login()
}

// ticket gets a ticket to another server. If the current login cannot, ticket logs in again
// with the files as they are now.
func (c *ticketHolder) ticket(principal string) (ticket messages.Ticket, key types.EncryptionKey, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil {
		if ticket, key, err = c.serviceTicket(principal); err == nil {
			return ticket, key, nil
		}
	}
	old := c.session
	if err = c.logIn(); err == nil {
		ticket, key, err = c.serviceTicket(principal)
	}
	if err != nil { // Keep the old login. The KDC may be down while its tickets to other servers are still good.
		old, c.session = c.session, old
		err = fmt.Errorf("no ticket to %s for %s: %w", principal, c.principal, err)
	}
	if old != nil && old != c.session {
		old.Destroy()
	}
	return ticket, key, err
}

// serviceTicket asks the realm that the principal names. If it names none, krb5.conf or the KDC decides by the host.
func (c *ticketHolder) serviceTicket(principal string) (messages.Ticket, types.EncryptionKey, error) {
	name, realm, _ := strings.Cut(principal, "@")
	if realm != "" {
		c.session.Config.DomainRealm[name[strings.LastIndexByte(name, '/')+1:]] = realm
	}
	return c.session.GetServiceTicket(name)
}

// An initiator is the dialing side of one exchange.
type initiator struct {
	next      func(token []byte) ([]byte, error) // Handles the next token.
	done      bool
	client    *ticketHolder
	principal string
	context   securityContext
}

func (i *initiator) step(token []byte) (reply []byte, done bool, err error) {
	reply, err = i.next(token)
	return reply, i.done, err
}

func (i *initiator) begin([]byte) ([]byte, error) {
	ticket, key, err := i.client.ticket(i.principal)
	if err != nil {
		return nil, err
	}
	return i.present(ticket, key)
}

// present sends the ticket, and does not ask for a reply to it. The server's signed offer proves
// who it is, because the offer is signed with a new key that only the ticket's recipient can read.
func (i *initiator) present(ticket messages.Ticket, key types.EncryptionKey) ([]byte, error) {
	name, realm := types.ParseSPNString(i.client.principal)
	authenticator, err := types.NewAuthenticator(realm, name)
	if err == nil {
		err = authenticator.GenerateSeqNumberAndSubKey(key.KeyType, len(key.KeyValue))
	}
	if err != nil {
		return nil, err
	}
	const noChannelBinding = "\x10\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	authenticator.Cksum = types.Checksum{
		CksumType: chksumtype.GSSAPI, Checksum: binary.LittleEndian.AppendUint32([]byte(noChannelBinding), gssapi.ContextFlagInteg),
	}
	request, err := messages.NewAPReq(ticket, key, authenticator)
	if err != nil {
		return nil, err
	}
	i.context, i.next = securityContext{key: authenticator.SubKey, sequence: uint32(authenticator.SeqNumber)}, i.choose
	message, err := request.Marshal()
	return frame(1, message), err
}

func (i *initiator) choose(offer []byte) ([]byte, error) {
	if err := i.context.verify(offer); err != nil {
		return nil, err
	}
	i.done = true
	return i.context.sign([]byte{noSecurityLayer, 0, 0, 0})
}
