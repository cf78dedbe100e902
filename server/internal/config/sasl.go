package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/internal/jaas"
	"github.com/zabkeeper/zabkeeper/server/internal/kerberos"
)

const (
	jaasFlag    = "java.security.auth.login.config"
	krb5Module  = "com.sun.security.auth.module.Krb5LoginModule"
	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule" // Kafka's guides name this module, and only its options matter.
)

// SASL holds the JAAS file's sections, and the settings around them.
type SASL struct {
	// Each section is nil unless it is in use.
	Server, QuorumServer, QuorumLearner *Login

	AllowFailedClients bool   // allowSaslFailedClients
	PeersMust          bool   // quorum.auth.serverRequireSasl
	ServicePrincipal   string // quorum.auth.kerberos.servicePrincipal

	Krb5Conf                string
	DefaultRealm            string
	AuthToLocal             string // Its syntax has been checked.
	RemoveHost, RemoveRealm bool
}

// A Login is a section of the JAAS file. It uses Kerberos if it has a KeyTab, and otherwise
// DIGEST-MD5.
type Login struct {
	Users          map[string]string // The password of each user who may log in.
	User, Password string            // What this server logs in to other servers with.

	KeyTab    string
	Principal string           // It includes the realm, unless it is kerberos.AnyPrincipal.
	Kerberos  kerberos.Library // Set if there is a KeyTab.
}

// saslLoader holds the settings that are needed to build a SASL but are not part of it.
type saslLoader struct {
	file                                   string
	server, quorumServer, quorumLearner    string // The names of the sections.
	superPassword                          string
	required, quorumEnabled, learnerLogsIn bool
	needsKrb5Conf                          bool
	sections                               jaas.File
}

func (l *loader) saslSettings() []setting {
	s, own := &l.SASL, &l.sasl
	return []setting{
		row(jaasFlag, propertyOnly, "", text(&own.file)),
		row("sasl.serverconfig", fileOrProperty, "Server", text(&own.server)),
		row("sessionRequireClientSASLAuth", fileOrProperty, "false", boolean(&own.required)),
		row("allowSaslFailedClients", fileOrProperty, "false", boolean(&s.AllowFailedClients)),
		row("superUser*", fileOrProperty, "", func(name string) error {
			l.Auth.SASLSuperUsers = append(l.Auth.SASLSuperUsers, name)
			return nil
		}),
		row("SASLAuthenticationProvider.superPassword", fileOrProperty, "", text(&own.superPassword)),
		row("letAnySaslUserDoX", fileOrProperty, "", text(&l.Auth.AnySASLUser)),
		row("quorum.auth.enableSasl", fileOnly, "false", boolean(&own.quorumEnabled)),
		row("quorum.auth.learnerRequireSasl", fileOnly, "false", boolean(&own.learnerLogsIn)),
		row("quorum.auth.serverRequireSasl", fileOnly, "false", boolean(&s.PeersMust)),
		row("quorum.auth.learner.saslLoginContext", fileOnly, "QuorumLearner", text(&own.quorumLearner)),
		row("quorum.auth.server.saslLoginContext", fileOnly, "QuorumServer", text(&own.quorumServer)),
		row("quorum.auth.kerberos.servicePrincipal", fileOnly, "zkquorum/localhost", text(&s.ServicePrincipal)),
		row("java.security.krb5.conf", propertyOnly, "/etc/krb5.conf", path(&s.Krb5Conf)),
		row("requireKerberosConfig", fileOrProperty, "false", boolean(&own.needsKrb5Conf)),
		row("security.auth_to_local", fileOrProperty, "DEFAULT", func(rules string) error {
			_, err := kerberos.ParseRules(rules)
			s.AuthToLocal = rules
			return err
		}),
		row("kerberos.removeHostFromPrincipal", fileOrProperty, "false", boolean(&s.RemoveHost)),
		row("kerberos.removeRealmFromPrincipal", fileOrProperty, "false", boolean(&s.RemoveRealm)),
	}
}

func (l *loader) resolveSASL() {
	s, own := &l.SASL, &l.sasl
	switch {
	case s.PeersMust && !own.learnerLogsIn:
		l.fail(l.at("quorum.auth.serverRequireSasl"), "needs quorum.auth.learnerRequireSasl=true")
	case own.learnerLogsIn && !own.quorumEnabled:
		l.fail(l.at("quorum.auth.learnerRequireSasl"), "needs quorum.auth.enableSasl=true")
	}
	l.readJAAS()
	l.addPasswords()
	if len(l.errs) > 0 {
		return
	}
	s.Server = l.login(own.server)
	if s.Server != nil {
		if _, listed := s.Server.Users["super"]; listed && own.superPassword != "" {
			s.Server.Users["super"] = own.superPassword
		}
		if l.fips && s.Server.KeyTab == "" {
			s.Server.Users = nil
			l.warn(l.at("fips-mode"), "turns DIGEST-MD5 off, so no user of the JAAS section %s can log in", own.server)
		}
	} else if slices.Contains(l.Auth.EnforceSchemes, "sasl") {
		l.fail(l.at(jaasFlag), "clients must use SASL, and no JAAS section is named %s%s", own.server, own.misspelt(own.server))
	} else if near := own.misspelt(own.server); near != "" || own.file != "" && (l.Auth.SASL || len(own.sections) == 0) {
		l.warn(l.at(jaasFlag), "no JAAS section is named %s, so no client can log in%s", own.server, near)
	}
	if own.quorumEnabled && !l.Standalone {
		s.QuorumServer = l.quorumLogin(own.quorumServer)
		if own.learnerLogsIn {
			s.QuorumLearner = l.quorumLogin(own.quorumLearner)
		}
	}
	if q := s.QuorumLearner; q != nil && q.KeyTab == "" && q.User == "" {
		l.fail(l.at(jaasFlag), "the section %s needs a username and a password", own.quorumLearner)
	} else if q != nil && q.Principal == kerberos.AnyPrincipal {
		l.fail(l.at(jaasFlag), "the section %s logs in, so its principal cannot be %s", own.quorumLearner, kerberos.AnyPrincipal)
	}
}

func (l *loader) readJAAS() {
	// Java also accepts a file: URL. A second = before the name tells Java to read no other file.
	name := strings.TrimPrefix(strings.TrimPrefix(l.sasl.file, "="), "file:")
	l.sasl.file = name
	if name == "" {
		return
	}
	if expanded, known := jaas.Expand(name, l.systemProperties()); known {
		name = expanded
	}
	text, err := readFile(name)
	if err != nil {
		l.fail(l.at(jaasFlag), "%w", err)
		return
	}
	l.sasl.sections, err = jaas.Parse(string(text))
	if fault, ok := errors.AsType[*jaas.Error](err); ok {
		l.fail(entry{origin: name, line: fault.Line}, "%s", fault.Cause)
	}
}

// systemProperties returns the system properties that Apache's JVM would have, except those that
// describe Java itself.
func (l *loader) systemProperties() map[string]string {
	properties := map[string]string{
		"/": "/", "file.separator": "/", "path.separator": ":", "line.separator": "\n", "java.io.tmpdir": "/tmp",
	}
	properties["user.dir"], _ = os.Getwd() // If this fails, the path that uses it is reported as not found.
	if me, err := user.Current(); err == nil {
		properties["user.home"], properties["user.name"] = me.HomeDir, me.Username
	}
	for _, e := range l.written {
		if e.source == fromProperty {
			properties[l.propertyOf(e)] = e.value
		}
	}
	for _, e := range slices.AppendSeq(slices.Clone(l.unknown), maps.Values(l.given)) {
		if e.source != fromProperty && e.source != fromBuiltin && e.origin != unknownVariable {
			properties[l.propertyOf(e)] = e.value
		}
	}
	return properties
}

// expand returns a JAAS entry's options with their ${property} references replaced. An unknown
// property is an error only in an option that ZabKeeper reads.
func (l *loader) expand(at entry, options map[string]string) map[string]string {
	expanded, properties := map[string]string{}, l.systemProperties()
	for _, name := range slices.Sorted(maps.Keys(options)) {
		value, known := jaas.Expand(options[name], properties)
		isRead := strings.HasPrefix(name, "user_") || slices.Contains([]string{"keyTab", "principal", "username", "password"}, name)
		expanded[name] = value
		if isRead && !known {
			l.fail(at, "the option %s has a ${property} that no -D flag sets", name)
		}
	}
	return expanded
}

// misspelt returns the end of a message about a missing section. It names a section with a similar
// name, if there is one.
func (s *saslLoader) misspelt(section string) string {
	for _, name := range slices.Sorted(maps.Keys(s.sections)) {
		if name != section && distance(letters(name), letters(section), 3) < 3 {
			return fmt.Sprintf("; the file has %q", name)
		}
	}
	return ""
}

func (l *loader) quorumLogin(section string) *Login {
	login := l.login(section)
	switch {
	case login == nil:
		l.fail(l.at("quorum.auth.enableSasl"), "needs a section %s in the file that -D%s names%s", section, jaasFlag, l.sasl.misspelt(section))
	case l.fips && login.KeyTab == "":
		l.fail(l.at("fips-mode"), "turns DIGEST-MD5 off, which the JAAS section %s uses", section)
	}
	return login
}

// login returns nil for a section that is missing or empty.
func (l *loader) login(section string) *Login {
	if len(l.sasl.sections[section]) == 0 {
		return nil
	}
	login := &Login{Users: map[string]string{}}
	for _, e := range l.sasl.sections[section] {
		at := entry{origin: l.sasl.file, line: e.Line, key: section}
		if e.Line > 0 { // An entry of addPasswords is from no file, and a ${ in it is no reference.
			e.Options = l.expand(at, e.Options)
		}
		switch e.Module {
		case krb5Module:
			l.kerberosLogin(login, at, e.Options)
		case authPackage + "DigestLoginModule", plainModule:
			login.User, login.Password = cmp.Or(login.User, e.Options["username"]), cmp.Or(login.Password, e.Options["password"])
			for _, option := range slices.Sorted(maps.Keys(e.Options)) {
				if name, isUser := strings.CutPrefix(option, "user_"); isUser {
					login.Users[name] = e.Options[option]
				} else if option != "username" && strings.HasPrefix(letters(option), "user") {
					l.warn(at, "the option %q is ignored; it is user_<name> for who may log in, and username for this server", option)
				}
			}
		default:
			l.fail(at, "ZabKeeper knows only the login modules %sDigestLoginModule and %s", authPackage, krb5Module)
		}
	}
	return login
}

func (l *loader) kerberosLogin(login *Login, at entry, options map[string]string) {
	s := &l.SASL
	l.turnOn(kerberized)
	login.KeyTab, login.Principal = strings.TrimPrefix(options["keyTab"], "file:"), options["principal"]
	if login.KeyTab == "" || login.Principal == "" {
		l.fail(at, "Kerberos needs the options keyTab and principal; a ticket cache is not read")
		return
	}
	if l.kerberos == nil {
		l.fail(at, "servertest is built without Kerberos; use config.Load and server.Start")
		return
	}
	login.Kerberos = l.kerberos
	// Only a section that logs in needs a KDC. Others can do without the default krb5.conf.
	if realm, err := l.kerberos.DefaultRealm(s.Krb5Conf); err == nil {
		s.DefaultRealm = realm
	} else if _, missing := os.Stat(s.Krb5Conf); !errors.Is(missing, fs.ErrNotExist) ||
		l.has("java.security.krb5.conf") || l.sasl.needsKrb5Conf || at.key == l.sasl.quorumLearner {
		l.fail(at, "%w", err)
	}
	name, realm, _ := strings.Cut(login.Principal, "@")
	s.DefaultRealm = cmp.Or(s.DefaultRealm, realm)
	if login.Principal != kerberos.AnyPrincipal {
		login.Principal = name + "@" + cmp.Or(realm, s.DefaultRealm)
	}
	has, err := l.kerberos.Principals(login.KeyTab)
	if err != nil {
		l.fail(at, "%w", err)
		return
	}
	has = slices.Compact(has)
	if login.Principal == kerberos.AnyPrincipal && len(has) > 0 {
		_, realm, _ = strings.Cut(has[0], "@")
		s.DefaultRealm = cmp.Or(s.DefaultRealm, realm)
	} else if !slices.ContainsFunc(has, func(owner string) bool { return strings.EqualFold(owner, login.Principal) }) {
		l.fail(at, "%s has no key of %q, only of %q", login.KeyTab, login.Principal, has)
	}
}
