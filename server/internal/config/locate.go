package config

import (
	"net"
	"strconv"
)

// A Location is where the server of a zoo.cfg is to be found.
type Location struct {
	DataDir, DataLogDir    string
	ClientAddr, SecureAddr string // host:port as it listens on them; empty if none.
}

// Locate finds a server in order to stop it or ask it something. It overlooks every fault that
// it can, because the file may have been edited since the start, and the caller may not be
// allowed to read the secrets that the file names.
func (r Reader) Locate(file string, getenv func(string) string) (Location, error) {
	l := r.newLoader()
	read := l.readZooCfg
	// A health check does not go through the entry point, so it never has UnwrittenVariable.
	if isUnwritten(file, getenv) {
		read = func(file string) error { return l.takeUnwritten(file, getenv) }
	}
	if err := read(file); err != nil {
		return Location{}, err
	}
	variables, _ := l.readEnvironment(getenv)
	l.written = append(l.written, variables...)
	l.apply()
	l.errs = nil
	l.resolveStorage()
	if len(l.errs) > 0 {
		return Location{}, l.errs[0]
	}
	l.resolveMembership()
	l.resolveClientAddr()
	at := Location{DataDir: l.Storage.DataDir, DataLogDir: l.Storage.DataLogDir, ClientAddr: l.Client.Addr}
	if l.has("secureClientPort") {
		at.SecureAddr = net.JoinHostPort(l.secureHost, strconv.Itoa(l.securePort))
	}
	return at, nil
}
