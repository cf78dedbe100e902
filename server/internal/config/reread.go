package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file lets a running server read its settings again, and say what it was started with.

// A Reading is the outcome of one Load, as it was before a Go program could change the Config.
type Reading struct {
	Config *Config // It must not be changed.

	values map[string]string // The value of each setting that has an effect. Some are secrets.
	shown  []Value
	again  func() (*Config, error)
}

// LoadForServer is Load for a Config whose server can reload.
func (r Reader) LoadForServer(args []string, getenv func(string) string) (*Config, error) {
	l := r.newLoader()
	if err := l.read(args, getenv); err != nil {
		return nil, err
	}
	c, err := l.finish()
	if err != nil {
		return nil, err
	}
	args = slices.Clone(args)
	c.reading = &Reading{
		Config: c.clone(), values: map[string]string{}, shown: l.values(),
		again: func() (*Config, error) { return r.LoadForServer(args, getenv) },
	}
	for name, e := range l.winners {
		if !e.isMember() && l.find(name).class == honoured {
			c.reading.values[name] = e.value
		}
	}
	return c, nil
}

// clone copies c deeply enough for the parts that a reload compares.
func (c *Config) clone() *Config {
	d := *c
	for _, tls := range []**TLS{&d.Secure.ClientTLS, &d.Secure.QuorumTLS} {
		if *tls != nil {
			*tls = new(**tls)
		}
	}
	for _, login := range []**Login{&d.SASL.Server, &d.SASL.QuorumServer, &d.SASL.QuorumLearner} {
		if *login != nil {
			*login = new(**login)
			(*login).Users = maps.Clone((*login).Users)
		}
	}
	return &d
}

// ReadingOf returns nil for a Config that a Go program has built by itself.
func ReadingOf(c *Config) *Reading { return c.reading }

// Again reads the same command line and variables once more, and the files that they name.
func (r *Reading) Again() (*Reading, error) {
	// A pipe would be empty by now, or make the reload wait for ever.
	for _, name := range []string{r.Config.File, r.values[jaasFlag]} {
		if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a plain file, so it cannot be read again", name)
		}
	}
	c, err := r.again()
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return c.reading, nil
}

// reloadable matches the settings that a reload applies.
var reloadable = regexp.MustCompile(`^(zabkeeper\.logLevel|DigestAuthenticationProvider\.superDigest|ssl\.(quorum\.)?(key|trust)Store\..*|` +
	`java\.security\.auth\.login\.config|SASLAuthenticationProvider\.superPassword|sasl\.serverconfig|quorum\.auth\.\w+\.saslLoginContext)$`)

// NeedRestart names the settings that differ from those of the start, and that a reload does not apply. It leaves out the
// membership, since a reconfig may have changed that.
func (r *Reading) NeedRestart(start *Reading) (names []string) {
	all := maps.Clone(r.values)
	maps.Copy(all, start.values)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if r.values[name] != start.values[name] && !reloadable.MatchString(name) && !r.isWorkOfReconfig(name) {
			names = append(names, name)
		}
	}
	if r.Config.ID != start.Config.ID {
		names = append(names, "myid")
	}
	return names
}

// isWorkOfReconfig reports whether the server itself may have changed a setting, when it moved the membership out of zoo.cfg.
func (r *Reading) isWorkOfReconfig(name string) bool {
	switch name {
	case "dynamicConfigFile":
		return true
	case "clientPort", "clientPortAddress", "peerType":
		isGiven := func(v Value) bool { return v.Setting == name && v.Place != "default" }
		return r.values["dynamicConfigFile"] != "" && !slices.ContainsFunc(r.shown, isGiven)
	}
	return false
}

// identityKey matches the settings whose value is a client's identity.
var identityKey = regexp.MustCompile(`superUser|letAnySaslUserDoX`)

// Redacted returns each setting's value and source, with secrets and identities masked.
func (r *Reading) Redacted() []Value {
	values := slices.Clone(r.shown)
	for i, v := range values {
		if identityKey.MatchString(v.Setting) || v.Setting == "security.auth_to_local" && v.Value != "DEFAULT" {
			values[i].Value = masked
		}
		if strings.HasPrefix(v.Setting, "superUser") { // The end of that name is free, and is often the user's.
			values[i].Setting = "superUser*"
			if !strings.HasPrefix(v.Place, r.Config.File+":") {
				values[i].Place = masked
			}
		}
	}
	return values
}

// HasMembers reports whether a restart would find the server lines of m.
func (r *Reading) HasMembers(m *quorum.Membership) bool { return sameLines(r.Config.Membership, m) }
