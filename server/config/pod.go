package config

import (
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file has what the command `zabkeeper pod` needs. Its names may change in any release.

type (
	// A Preview is what the settings say before there are a myid and server lines.
	Preview = config.Preview
	// Passwords are those of DIGEST-MD5 that are in no JAAS file.
	Passwords = config.Passwords
)

// LoadPreview is the part of Load that does not depend on who the members are.
func LoadPreview(args []string, getenv func(string) string) (Preview, error) {
	return reader().Preview(args, getenv)
}

// LoadWithPasswords is Load with further passwords. A server that reloads calls passwords again.
func LoadWithPasswords(args []string, getenv func(string) string, passwords func() Passwords) (*Config, error) {
	return reader().WithPasswords(passwords).LoadForServer(args, getenv)
}

// PinMembership returns the membership that is kept in dataDir, and sees to it that no server lines take its place
// from now on. If none is kept it keeps first, unless that is nil too. The server must not be running.
func PinMembership(dataDir string, first *quorum.Membership) (*quorum.Membership, error) {
	return config.PinMembership(dataDir, first)
}
