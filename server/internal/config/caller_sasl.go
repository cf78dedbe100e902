package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/internal/jaas"
)

const callerVariable = "CLIENT_JVMFLAGS"

// A CallerUser is whom a command logs in as with SASL.
type CallerUser struct {
	User, Password string // For DIGEST-MD5.

	// Kerberos is used if either file is named. The cache is tried first. Principal may be empty, or lack its realm.
	Principal, TicketCache, KeyTab string
}

// UsesKerberos reports whether the mechanism is GSSAPI.
func (u CallerUser) UsesKerberos() bool { return u.TicketCache != "" || u.KeyTab != "" }

// CallerSASL is what a command needs to log in as Apache's client would.
type CallerSASL struct {
	CallerUser
	Krb5Conf        string
	Service         string // zookeeper.sasl.client.username, which is the first part of the server's principal.
	ServerPrincipal string // zookeeper.server.principal, which overrides the Service and the host.
	ServerRealm     string // zookeeper.server.realm
	Canonicalize    bool   // zookeeper.sasl.client.canonicalize.hostname
}

// TicketCache returns the name of the cache that kinit writes unless krb5.conf names another.
func TicketCache(getenv func(string) string) string {
	return cmp.Or(getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid()))
}

// CallerSASL returns the settings with which Apache's zkCli.sh logs in, or nil if it does not. user, unless it is nil,
// takes the place of the JAAS file.
func (r Reader) CallerSASL(user *CallerUser, getenv func(string) string) (*CallerSASL, error) {
	l := r.newLoader()
	var err error
	if l.written, _, err = readProperties(callerVariable, nil, getenv); err != nil {
		if user == nil && !strings.Contains(getenv(callerVariable), jaasFlag) {
			return nil, nil // The flags are not meant for SASL, so their faults do not matter.
		}
		return nil, err
	}
	properties := l.systemProperties()
	isOn := func(name string) bool { return strings.EqualFold(cmp.Or(properties[name], "true"), "true") }
	if user == nil && isOn("zookeeper.sasl.client") {
		user = l.callerUser(properties["zookeeper.sasl.clientconfig"], getenv)
	}
	if user == nil || len(l.errs) > 0 {
		return nil, errors.Join(l.errs...)
	}
	conf, _, _ := strings.Cut(getenv("KRB5_CONFIG"), ":")
	return &CallerSASL{
		CallerUser:      *user,
		Krb5Conf:        cmp.Or(properties["java.security.krb5.conf"], conf, "/etc/krb5.conf"),
		Service:         cmp.Or(properties["zookeeper.sasl.client.username"], "zookeeper"),
		ServerPrincipal: properties["zookeeper.server.principal"],
		ServerRealm:     properties["zookeeper.server.realm"],
		Canonicalize:    isOn("zookeeper.sasl.client.canonicalize.hostname"),
	}, nil
}

// callerUser reads the JAAS file's section for clients. A file without that section may well be the server's own, so it
// means that there is no SASL, unless the section was asked for by name or seems misspelt, or the file is empty.
func (l *loader) callerUser(named string, getenv func(string) string) *CallerUser {
	var flag entry
	for _, e := range l.written {
		if e.key == "-D"+jaasFlag {
			flag = e
		}
	}
	l.File, l.sasl.file = flag.origin, flag.value
	l.readJAAS()
	if err := errors.Join(l.errs...); flag.origin != callerVariable && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
		l.errs = nil // The other variables are shared with the server, whose file may be out of this user's reach.
	}
	section := cmp.Or(named, "Client")
	entries := l.sasl.sections[section]
	if len(entries) > 0 {
		return l.callerEntry(section, entries[0], getenv)
	}
	isEmpty := flag.origin == callerVariable && flag.value != "" && len(l.sasl.sections) == 0
	if near := l.sasl.misspelt(section); len(l.errs) == 0 && (named != "" || near != "" || isEmpty) {
		l.fail(entry{origin: cmp.Or(l.sasl.file, callerVariable)}, "no JAAS section is named %s%s", section, near)
	}
	return nil
}

func (l *loader) callerEntry(section string, e jaas.Entry, getenv func(string) string) *CallerUser {
	at := entry{origin: l.sasl.file, line: e.Line, key: section}
	options := l.expand(at, e.Options)
	if slices.Contains([]string{authPackage + "DigestLoginModule", plainModule}, e.Module) {
		if options["username"] == "" || options["password"] == "" {
			l.fail(at, "the section needs a username and a password")
		}
		return &CallerUser{User: options["username"], Password: options["password"]}
	}
	if e.Module != krb5Module {
		l.fail(at, "ZabKeeper knows only the login modules %sDigestLoginModule and %s", authPackage, krb5Module)
		return nil
	}
	user := &CallerUser{Principal: options["principal"], KeyTab: strings.TrimPrefix(options["keyTab"], "file:")}
	if strings.EqualFold(options["useTicketCache"], "true") {
		user.TicketCache = cmp.Or(options["ticketCache"], TicketCache(getenv))
	}
	if !user.UsesKerberos() {
		l.fail(at, "Kerberos needs the option keyTab, or useTicketCache=true; no password is asked for")
	}
	return user
}
