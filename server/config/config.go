// Package config reads the configuration of a ZabKeeper server, for server.Start.
//
// The work is done in server/internal/config, which the parts of the server import.
// This package adds the libraries that only a standalone program needs, so that a
// test which imports servertest does not have to build them.
package config

import "github.com/zabkeeper/zabkeeper/server/internal/config"

// A Config is everything that a server starts from, with defaults filled in.
type Config = config.Config

// These are the parts of a Config.
type (
	Admin     = config.Admin
	Auth      = config.Auth
	Client    = config.Client
	Ensemble  = config.Ensemble
	Limits    = config.Limits
	Login     = config.Login
	Metrics   = config.Metrics
	SASL      = config.SASL
	Secure    = config.Secure
	Session   = config.Session
	Storage   = config.Storage
	Store     = config.Store
	TLS       = config.TLS
	Tree      = config.Tree
	Whitelist = config.Whitelist
)

// A Finding says what a start would do about one setting.
type Finding = config.Finding

// A Location says where a server keeps its data and takes clients.
type Location = config.Location

// AcceptLossFile, in dataDir, tells a member that waits for data to go on without it.
// The member obeys the file only within AcceptLossTimeout.
const (
	AcceptLossFile    = config.AcceptLossFile
	AcceptLossTimeout = config.AcceptLossTimeout
)

// Load reads the configuration that a command line names.
func Load(args []string, getenv func(string) string) (*Config, error) {
	return config.Load(args, getenv)
}

// Review is Load with a Finding for each setting that was given.
func Review(file string, flags []string, getenv func(string) string) (*Config, []Finding) {
	return config.Review(file, flags, getenv)
}

// Locate finds the server of a zoo.cfg, for stopping it or asking it.
func Locate(file string) (Location, error) { return config.Locate(file) }

// CallerTLS returns the settings with which Apache's zkServer.sh calls a secure port.
func CallerTLS(getenv func(string) string) (TLS, error) { return config.CallerTLS(getenv) }
