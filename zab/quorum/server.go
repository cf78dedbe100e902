package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A ServerID is the N of a server.N line, and the content of that server's myid.
type ServerID int64

// An Address is one place where a server listens to its peers.
type Address struct {
	Host         string // A name or an IP address, without brackets.
	QuorumPort   int
	ElectionPort int
}

// A Server is one member of an ensemble.
type Server struct {
	ID         ServerID
	Addresses  []Address // Sorted by host. Must not be changed.
	Observer   bool
	ClientHost string // Empty if the server's line has no client part.
	ClientPort int
}

// QuorumAddresses returns host:port for each place where learners reach s.
func (s Server) QuorumAddresses() []string {
	out := make([]string, len(s.Addresses))
	for i, a := range s.Addresses {
		out[i] = hostPort(a.Host, a.QuorumPort)
	}
	return out
}

// ElectionAddresses returns host:port for each place where s takes votes.
func (s Server) ElectionAddresses() []string {
	out := make([]string, len(s.Addresses))
	for i, a := range s.Addresses {
		out[i] = hostPort(a.Host, a.ElectionPort)
	}
	return out
}

// ClientAddress returns host:port from the client part of the server's line,
// or "" if it has none.
func (s Server) ClientAddress() string {
	if s.ClientHost == "" {
		return ""
	}
	return hostPort(s.ClientHost, s.ClientPort)
}

// String returns the server's whole line.
func (s Server) String() string { return fmt.Sprintf("server.%d=%s", s.ID, s.line()) }

// line returns the value of the server's line, with every default spelled out.
func (s Server) line() string {
	peers := make([]string, len(s.Addresses))
	for i, a := range s.Addresses {
		peers[i] = hostPort(a.Host, a.QuorumPort) + ":" + strconv.Itoa(a.ElectionPort)
	}
	line := strings.Join(peers, "|") + ":participant"
	if s.Observer {
		line = strings.Join(peers, "|") + ":observer"
	}
	if s.ClientHost != "" {
		line += ";" + s.ClientAddress()
	}
	return line
}

func hostPort(host string, port int) string {
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(port)
}

func parseServer(id ServerID, line string) (Server, error) {
	parts := split(line, ";")
	if len(parts) == 0 || len(parts) > 2 {
		return Server{}, badForm(line)
	}
	s := Server{ID: id}
	if err := s.parsePeers(parts[0]); err != nil {
		return Server{}, err
	}
	if len(parts) == 2 {
		if err := s.parseClient(parts[1]); err != nil {
			return Server{}, err
		}
	}
	return s, nil
}

func badForm(text string) error {
	return fmt.Errorf("%q does not fit host:quorumPort:electionPort[:role][;[host:]clientPort], with an IPv6 host in brackets", text)
}

func (s *Server) parsePeers(text string) error {
	var participant bool
	for _, peer := range split(text, "|") {
		fields := splitFields(peer)
		if len(fields) < 3 || len(fields) > 4 {
			return badForm(peer)
		}
		a, err := parseAddress(fields)
		if err != nil {
			return err
		}
		s.Addresses = append(s.Addresses, a)
		if len(fields) == 3 {
			continue
		}
		switch strings.ToLower(strings.TrimSpace(fields[3])) {
		case "participant":
			participant = true
		case "observer":
			s.Observer = true
		default:
			return fmt.Errorf("the role %q is neither participant nor observer", fields[3])
		}
	}
	if len(s.Addresses) == 0 {
		return badForm(text)
	}
	if participant && s.Observer {
		return errors.New("the addresses disagree on the role")
	}
	slices.SortFunc(s.Addresses, func(a, b Address) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), a.QuorumPort-b.QuorumPort, a.ElectionPort-b.ElectionPort)
	})
	s.Addresses = slices.Clip(slices.Compact(s.Addresses))
	return nil
}

func parseAddress(fields []string) (a Address, err error) {
	if a.Host, err = parseHost(fields[0]); err != nil {
		return a, err
	}
	if a.QuorumPort, err = parsePort(fields[1]); err != nil {
		return a, err
	}
	if a.ElectionPort, err = parsePort(fields[2]); err != nil {
		return a, err
	}
	if a.QuorumPort == a.ElectionPort {
		return a, fmt.Errorf("the quorum and election ports must differ, but both are %d", a.QuorumPort)
	}
	return a, nil
}

func (s *Server) parseClient(text string) (err error) {
	fields := splitFields(text)
	if len(fields) == 1 {
		fields = []string{"0.0.0.0", fields[0]}
	}
	if len(fields) != 2 {
		return badForm(text)
	}
	if s.ClientHost, err = parseHost(fields[0]); err != nil {
		return err
	}
	s.ClientPort, err = parsePort(fields[1])
	return err
}

func parsePort(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > 65535 {
		return 0, fmt.Errorf("%q is not a port", text)
	}
	return n, nil
}

// parseHost returns a host as Java spells it, since that spelling becomes the
// data of /zookeeper/config. It refuses what would not survive being printed
// and parsed again.
func parseHost(host string) (string, error) {
	if host == "" {
		return "localhost", nil
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`\[]|"'`, r) }) {
		return "", fmt.Errorf("%q is not a host name or an IP address", host)
	}
	if !strings.Contains(host, ":") {
		return host, nil
	}
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return "", fmt.Errorf("%q is not an IPv6 address", host)
	}
	if ip.Is4In6() {
		return ip.Unmap().String(), nil
	}
	b := ip.As16()
	groups := make([]string, 8)
	for i := range groups {
		groups[i] = strconv.FormatUint(uint64(b[2*i])<<8|uint64(b[2*i+1]), 16)
	}
	host = strings.Join(groups, ":")
	if ip.Zone() != "" {
		host += "%" + ip.Zone()
	}
	return host, nil
}

// splitFields splits at colons, except within a leading pair of brackets.
func splitFields(text string) []string {
	if inner, ok := strings.CutPrefix(text, "["); ok {
		host, rest, ok := strings.Cut(inner, "]:")
		if !ok {
			return nil
		}
		return append([]string{host}, split(rest, ":")...)
	}
	return split(text, ":")
}

// split drops empty parts at the end, as Java's String.split does, so "host:1:2;" is a legal line.
func split(text, separator string) []string {
	text = strings.TrimRight(text, separator)
	if text == "" {
		return nil
	}
	return strings.Split(text, separator)
}
