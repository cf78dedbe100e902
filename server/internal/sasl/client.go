package sasl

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

	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/kerberos"
)

// A Client logs in to other servers as the user of one JAAS section.
type Client struct {
	login    *config.Login
	krb5Conf string

	mu      sync.Mutex
	session *client.Client // keeps tickets, so that an election needs no KDC
}

// NewClient returns a Client that uses GSSAPI if login has a keytab.
func NewClient(login *config.Login, krb5Conf string) *Client {
	return &Client{login: login, krb5Conf: krb5Conf}
}

// Initiate begins an exchange with a server. principal matters only to GSSAPI.
func (c *Client) Initiate(service Service, principal string) *Initiator {
	i := &Initiator{}
	i.next = (&digestInitiator{Initiator: i, service: service, user: c.login.User, password: c.login.Password}).begin
	if c.login.KeyTab != "" {
		i.next = (&gssInitiator{Initiator: i, client: c, principal: principal}).begin
	}
	return i
}

// Close stops renewing tickets.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil {
		c.session.Destroy()
		c.session = nil
	}
}

func (c *Client) logIn() error {
	keys, err := kerberos.ReadKeyTab(c.login.KeyTab)
	if err != nil {
		return err
	}
	conf, err := kerberos.ReadConf(c.krb5Conf)
	if err != nil {
		return err
	}
	keys, conf.LibDefaults.DefaultTktEnctypeIDs = kerberos.LoginKeys(keys, c.login.Principal)
	conf.LibDefaults.DefaultTGSEnctypeIDs = kerberos.AES
	name, realm, _ := strings.Cut(c.login.Principal, "@")
	c.session = client.NewWithKeytab(name, realm, keys, conf, client.DisablePAFXFAST(true))
	return c.session.Login()
}

// ticket tries a new login, from the files as they are now, if the old one fails.
func (c *Client) ticket(principal string) (ticket messages.Ticket, key types.EncryptionKey, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil {
		if ticket, key, err = c.session.GetServiceTicket(principal); err == nil {
			return ticket, key, nil
		}
	}
	old := c.session
	if err = c.logIn(); err == nil {
		ticket, key, err = c.session.GetServiceTicket(principal)
	}
	if err != nil { // The KDC may be down, and the old tickets to other servers still good.
		old, c.session = c.session, old
		err = fmt.Errorf("no ticket to %s for %s: %w", principal, c.login.Principal, err)
	}
	if old != nil && old != c.session {
		old.Destroy()
	}
	return ticket, key, err
}

type gssInitiator struct {
	*Initiator
	client    *Client
	principal string
	context   securityContext
}

func (i *gssInitiator) begin([]byte) ([]byte, error) {
	ticket, key, err := i.client.ticket(i.principal)
	if err != nil {
		return nil, err
	}
	return i.present(ticket, key)
}

// present asks for no reply to the ticket: the signed offer proves the server,
// since its key is new.
func (i *gssInitiator) present(ticket messages.Ticket, key types.EncryptionKey) ([]byte, error) {
	name, realm := types.ParseSPNString(i.client.login.Principal)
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

func (i *gssInitiator) choose(offer []byte) ([]byte, error) {
	if err := i.context.verify(offer); err != nil {
		return nil, err
	}
	i.done = true
	return i.context.sign([]byte{noSecurityLayer, 0, 0, 0})
}
