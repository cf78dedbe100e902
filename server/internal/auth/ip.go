package auth

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Initial returns the identities that a connection from addr begins with. The address is spelled as
// Java's InetAddress spells it, because an Apache leader may have to read it.
func Initial(addr netip.Addr) []proto.ID {
	addr = addr.Unmap()
	text := addr.String()
	if addr.Is6() {
		b, groups := addr.As16(), make([]string, 8)
		for i := range groups {
			groups[i] = strconv.FormatUint(uint64(binary.BigEndian.Uint16(b[2*i:])), 16)
		}
		text = strings.Join(groups, ":")
	}
	return []proto.ID{{Scheme: schemeIP, ID: text}}
}

func matchesIP(address, pattern string) bool {
	prefix, ok := parseIPPattern(pattern)
	addr, err := netip.ParseAddr(address)
	return ok && err == nil && prefix.Contains(addr)
}

// parseIPPattern reads an address with an optional "/bits".
func parseIPPattern(pattern string) (netip.Prefix, bool) {
	const maxLength = 64 // Without a limit, leading zeros could make every check slow.
	if len(pattern) > maxLength {
		return netip.Prefix{}, false
	}
	text, bitsText, hasBits := strings.Cut(pattern, "/")
	addr, ok := parseAddr(text)
	bits := addr.BitLen()
	if hasBits {
		var err error
		if bits, err = strconv.Atoi(bitsText); err != nil {
			return netip.Prefix{}, false
		}
	}
	prefix := netip.PrefixFrom(addr, bits)
	return prefix, ok && prefix.IsValid()
}

// parseAddr accepts the same addresses as Apache's IPAuthenticationProvider, because stored ACLs must
// keep their meaning. It allows leading zeros in IPv4, and allows neither a zone nor a dotted tail in
// IPv6.
func parseAddr(text string) (netip.Addr, bool) {
	if strings.Contains(text, ":") {
		addr, err := netip.ParseAddr(text)
		return addr, err == nil && !strings.ContainsAny(text, ".%")
	}
	var b [4]byte
	if strings.Count(text, ".") != len(b)-1 {
		return netip.Addr{}, false
	}
	for i := range b {
		var part string
		part, text, _ = strings.Cut(text, ".")
		n, err := strconv.Atoi(part)
		if err != nil || n < 0 || n > 255 {
			return netip.Addr{}, false
		}
		b[i] = byte(n)
	}
	return netip.AddrFrom4(b), true
}
