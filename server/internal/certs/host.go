package certs

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/keystore"
)

const lookupLimit = 5 * time.Second

// verifyHost wants a certificate for the peer's address or else its name: the one
// that was dialed or, if there is none, one that the address resolves to.
func (s *Stores) verifyHost(ctx context.Context, cert *x509.Certificate, peer net.Addr, dialed string) error {
	address := peer.(*net.TCPAddr).IP.String()
	if keystore.IsFor(cert, address) {
		return nil
	}
	var names []string
	isNamed := func(more ...string) bool {
		names = append(names, more...)
		return slices.ContainsFunc(more, func(name string) bool { return keystore.IsFor(cert, name) })
	}
	if _, err := netip.ParseAddr(dialed); err != nil && dialed != "" {
		if isNamed(dialed) {
			return nil
		}
	} else if s.settings.ReverseLookup {
		// The C library's resolver gives only an address's first name, and Go's does not know all of its sources.
		for _, resolver := range []*net.Resolver{net.DefaultResolver, {PreferGo: true}} {
			if isNamed(confirmedNames(ctx, resolver, address)...) {
				return nil
			}
		}
	}
	slices.Sort(names)
	return fmt.Errorf("hostnameVerification: the certificate of %q, with the names %q and the addresses %v, is not for %s or %q",
		cert.Subject, cert.DNSNames, cert.IPAddresses, address, slices.Compact(names))
}

// confirmedNames leaves out names that do not lead back to the address: whoever
// owns an address writes its reverse record.
func confirmedNames(ctx context.Context, resolver *net.Resolver, address string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	claimed, _ := resolver.LookupAddr(ctx, address) // No name is an answer too.
	for _, name := range claimed {
		if addresses, _ := resolver.LookupHost(ctx, name); slices.Contains(addresses, address) {
			names = append(names, strings.TrimSuffix(name, "."))
		}
	}
	return names
}
