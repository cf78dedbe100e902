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

// verifyHost checks that a certificate is for the peer's IP address or for its name, as Apache's
// ZKTrustManager does. The name is the one that was dialed. If no name was dialed, it is any name
// from a reverse lookup of the address, if the settings allow that.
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
		// Both resolvers are asked. The C library's gives only the first name of an address, and Go's does
		// not know all of the C library's sources.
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

// confirmedNames looks up the names of an address, and keeps those that resolve back to it. The
// owner of an address writes its reverse record, and so could claim any name.
func confirmedNames(ctx context.Context, resolver *net.Resolver, address string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	claimed, _ := resolver.LookupAddr(ctx, address) // A failed lookup counts as no names.
	for _, name := range claimed {
		if addresses, _ := resolver.LookupHost(ctx, name); slices.Contains(addresses, address) {
			names = append(names, strings.TrimSuffix(name, "."))
		}
	}
	return names
}
