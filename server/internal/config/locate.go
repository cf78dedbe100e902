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

// Locate is for stopping or asking a server. It overlooks every fault that it
// can: the file may have been edited since the start, and the caller need not be
// allowed to read the secrets that it names.
func Locate(file string) (Location, error) {
	entries, err := readEntries(file)
	if err != nil {
		return Location{}, err
	}
	l := newLoader(file)
	l.takeFile(entries)
	l.apply()
	l.errs = nil
	if l.resolveStorage(); len(l.errs) > 0 {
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
