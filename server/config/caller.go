package config

import (
	"crypto"

	"github.com/zabkeeper/zabkeeper/server/internal/config"
)

// This file has what the zabkeeper command needs to log in. Its names may change in any release.

type (
	// A CallerUser is whom a command logs in as with SASL.
	CallerUser = config.CallerUser
	// CallerSASL is what a command needs to log in as Apache's client would.
	CallerSASL = config.CallerSASL
)

// LoadCallerSASL returns the settings with which Apache's zkCli.sh logs in, or nil if it does not. user, unless it
// is nil, takes the place of the JAAS file.
func LoadCallerSASL(user *CallerUser, getenv func(string) string) (*CallerSASL, error) {
	return reader().CallerSASL(user, getenv)
}

// TicketCache returns the name of the cache that kinit writes unless krb5.conf names another.
func TicketCache(getenv func(string) string) string { return config.TicketCache(getenv) }

// DigestAlg returns the hash that a value of DigestAuthenticationProvider.digestAlg names.
func DigestAlg(name string) (crypto.Hash, error) { return config.DigestAlg(name) }

// DigestAlgs returns every hash that the setting can name.
func DigestAlgs() []crypto.Hash { return config.DigestAlgs() }
