// Package config reads the configuration of a ZabKeeper server, for server.Start.
//
// The work is done in server/internal/config, which the parts of the server import.
// This package adds the libraries that only a standalone program needs, so that a
// test which imports servertest does not have to build them.
package config

import (
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/gss"
	"github.com/zabkeeper/zabkeeper/server/internal/precedence"
)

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

func reader() config.Reader { return config.NewReader(precedence.Resolve, memory, gss.Library{}) }

// Load reads the configuration that a command line names. args holds flags such as
// --tick-time=2000, -Dkey=value properties, other flags of a JVM, which are ignored, and at
// most one zoo.cfg. With no file, the server keeps its data in ./data and listens on loopback.
//
// A flag beats a variable such as ZABKEEPER_TICK_TIME, a variable beats zoo.cfg, and, as in
// Apache, zoo.cfg beats a property. Properties are read in the order of a JVM, in which the last
// wins: JAVA_TOOL_OPTIONS, JDK_JAVA_OPTIONS, SERVER_JVMFLAGS, JVMFLAGS, args and _JAVA_OPTIONS.
//
// The value of every variable comes from getenv. Load asks it for each setting's variable, for
// numbered ones such as ZABKEEPER_SERVER_1 up to 255, and for every other ZABKEEPER_* name in
// the environment of the process.
//
// A server that reloads reads all this again, and so calls getenv again.
//
// An error has one line for each fault, and means exit status 2.
func Load(args []string, getenv func(string) string) (*Config, error) {
	return reader().LoadForServer(args, getenv)
}
