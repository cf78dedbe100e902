package config

import "github.com/zabkeeper/zabkeeper/server/internal/config"

// This file has what the zabkeeper command needs besides Load. The command cannot import an
// internal package of the server, so these names are exported, but they may change in any release.

type (
	// A Finding says what a start would do about something that the operator wrote.
	Finding = config.Finding
	// A Verdict is the short form of a Finding.
	Verdict = config.Verdict
	// A Value is the value that counts for a setting, and where it came from.
	Value = config.Value
	// A Location says where a server keeps its data and takes clients.
	Location = config.Location
)

// These are the verdicts.
const (
	Honoured   = config.Honoured
	NoEffect   = config.NoEffect
	Overridden = config.Overridden
	Typo       = config.Typo
	Unknown    = config.Unknown
	Refused    = config.Refused
	Warning    = config.Warning
)

// AcceptLossFile, in dataDir, tells a member that waits for data to go on without it.
// The member obeys the file only within AcceptLossTimeout.
const (
	AcceptLossFile    = config.AcceptLossFile
	AcceptLossTimeout = config.AcceptLossTimeout
)

// Review is Load with a Finding for everything that the operator wrote, and the Value of each
// setting. If a Finding is Refused, there is no Config and there are no Values.
func Review(args []string, getenv func(string) string) (*Config, []Finding, []Value) {
	return reader().Review(args, getenv)
}

// CheckFlags returns an error if a command line has a --flag that is unknown or lacks its value.
func CheckFlags(args []string) error { return config.CheckFlags(args) }

// Locate finds the server of a zoo.cfg, in order to stop it or ask it something.
func Locate(file string, getenv func(string) string) (Location, error) {
	return reader().Locate(file, getenv)
}

// CallerTLS returns the settings with which Apache's zkServer.sh calls a secure port.
func CallerTLS(getenv func(string) string) (TLS, error) { return reader().CallerTLS(getenv) }

// ImageZooCfg returns the zoo.cfg that the official image's ZOO_* variables stand for. It also names
// the variables that are set, except the directories'.
func ImageZooCfg(getenv func(string) string) (text string, set []string, err error) {
	return reader().ImageZooCfg(getenv)
}

// UnwrittenVariable, if it is set, makes ImageZooCfg stand in for a missing zoo.cfg in ZOO_CONF_DIR.
const UnwrittenVariable = config.UnwrittenVariable
