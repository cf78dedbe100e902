package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

const (
	proposedSuffix = ".dynamic.next"

	// The top byte of an ephemeral owner is a server's id, and 255 marks a TTL node.
	maxExtendedTypesID = 254
)

// isMemberKey reports whether a key of zoo.cfg belongs to the membership. Like Apache's
// QuorumPeerConfig.parseProperties, it looks only at how the key begins.
func isMemberKey(key string) bool {
	return strings.HasPrefix(key, "server.") || strings.HasPrefix(key, "group") ||
		strings.HasPrefix(key, "weight") || key == "version"
}

// resolveMembership works out who the members are, and which of them this server is.
func (l *loader) resolveMembership() {
	l.membershipOutsideFile = l.isMembershipOutsideFile()
	err := l.readMembership()
	if err == nil && !l.isAlone() {
		err = l.preferKept()
	}
	if err != nil {
		l.errs = append(l.errs, err)
		return
	}
	m := l.Membership
	l.Standalone = l.isAlone()
	for _, s := range m.Servers() {
		switch {
		case s.Observer && l.Standalone:
			l.fail(l.serverLine(s.ID), "an observer needs two participants, or one and standaloneEnabled=false")
		case len(s.Addresses) > 1 && !l.Ensemble.MultiAddress:
			l.fail(l.serverLine(s.ID), "several addresses need multiAddress.enabled=true")
		}
	}
	if l.Standalone {
		l.resolveStandalone()
	} else {
		l.resolveEnsemble()
	}
}

func (l *loader) isAlone() bool {
	return l.Ensemble.StandaloneEnabled && len(l.Membership.Voters()) <= 1
}

func (l *loader) readMembership() (err error) {
	if l.dynamicFile == "" {
		l.Membership, err = parseMembership(l.members)
		return err
	}
	for _, e := range l.members {
		if e.key != "version" {
			return e.errorf("belongs in the file that dynamicConfigFile names")
		}
		l.ignore(e, "has no effect beside dynamicConfigFile")
	}
	text, err := readFile(l.dynamicFile)
	if err != nil {
		return l.at("dynamicConfigFile").errorf("%w", err)
	}
	if l.members, err = parseEntries(l.dynamicFile, text); err != nil {
		return err
	}
	if i := slices.IndexFunc(l.members, func(e entry) bool { return e.key == "version" }); i >= 0 {
		return l.members[i].errorf("not allowed here: the end of the file's name is the version")
	}
	if l.Membership, err = parseMembership(l.members); err != nil {
		return err
	}
	if v, err := strconv.ParseInt(strings.TrimPrefix(filepath.Ext(l.dynamicFile), "."), 16, 64); err == nil && v > 0 {
		l.Membership = l.Membership.WithVersion(proto.Zxid(v))
	}
	next, err := readProposed(l.File)
	// A crash during activation can leave a proposal behind that is no newer than the active
	// membership.
	if next != nil && next.Version() > l.Membership.Version() {
		l.Proposed = next
	}
	return err
}

// readProposed returns nil if no membership is stored as proposed.
func readProposed(file string) (*quorum.Membership, error) {
	entries, err := readEntries(file + proposedSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	m, err := parseMembership(entries)
	if err == nil && m.Version() > 0 && len(m.Voters()) == 0 {
		return nil, fmt.Errorf("%s: names no participant", file+proposedSuffix)
	}
	return m, err
}

func parseMembership(entries []entry) (*quorum.Membership, error) {
	values := map[string]string{}
	for _, e := range entries {
		values[e.key] = e.value
	}
	m, err := quorum.FromProperties(values)
	if fault, ok := errors.AsType[*quorum.KeyError](err); ok {
		i := slices.IndexFunc(entries, func(e entry) bool { return e.key == fault.Key })
		return nil, entries[i].errorf("%w", fault.Err)
	}
	return m, err
}

// serverLine returns the entry that describes a member.
func (l *loader) serverLine(id quorum.ServerID) entry {
	i := slices.IndexFunc(l.members, func(e entry) bool {
		suffix, isServer := strings.CutPrefix(e.key, "server.")
		n, _ := decimal(suffix)
		return isServer && quorum.ServerID(n) == id
	})
	return l.members[i]
}

func (l *loader) myidFile() string { return filepath.Join(l.Storage.DataDir, "myid") }

// readID reads myid. It fails with errNoID if there is no such file.
func (l *loader) readID() (quorum.ServerID, error) {
	name := l.myidFile()
	info, err := os.Stat(name)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errNoID, err)
	}
	if info.IsDir() {
		return 0, fmt.Errorf("%w: %s is a directory", errNoID, name)
	}
	text, err := readFile(name)
	if err != nil {
		return 0, err
	}
	first, _ := cutLine(bytes.TrimSpace(bytes.TrimPrefix(text, []byte(byteOrderMark))))
	if bytes.IndexByte(first, 0) >= 0 {
		return 0, fmt.Errorf("%s: %s", name, notText)
	}
	id, err := decimal(trim(string(first)))
	if err != nil {
		return 0, fmt.Errorf("%s: %.40q is not a number; the file must hold this server's id and nothing else", name, trim(string(first)))
	}
	return quorum.ServerID(id), nil
}

var errNoID = errors.New("a member of an ensemble needs its id in the file myid")

// resolveStandalone makes the server an ensemble of its own. If there is a single server line and
// it is this server's, the line is kept in l.own, because a standalone server still takes its
// client port from it.
func (l *loader) resolveStandalone() {
	if servers := l.Membership.Servers(); len(servers) == 1 {
		id, err := l.readID()
		switch {
		case err != nil && !errors.Is(err, errNoID):
			l.errs = append(l.errs, err)
		case err == nil && id == servers[0].ID, !l.has("clientPort"), l.at("clientPort").source == fromBuiltin:
			l.own = servers[0]
		}
	}
	l.ID, l.Membership, l.Proposed = 1, quorum.Alone(1), nil
}

func (l *loader) resolveEnsemble() {
	m := l.Membership
	if len(m.Voters()) == 0 {
		l.fail(l.at("standaloneEnabled"), "false needs at least one server.N line for a participant")
		return
	}
	if !m.IsQuorum(m.IsVoter) {
		i := slices.IndexFunc(l.members, func(e entry) bool { return strings.HasPrefix(e.key, "weight") })
		l.fail(l.members[i], "with these weights not even all the participants together are a quorum")
	}
	if l.Ensemble.InitLimit == 0 {
		l.fail(l.at("initLimit"), "an ensemble needs it above 0, such as 10%s", l.misspelt("initLimit"))
	}
	if l.Ensemble.SyncLimit == 0 {
		l.fail(l.at("syncLimit"), "an ensemble needs it above 0, such as 5%s", l.misspelt("syncLimit"))
	}
	var err error
	l.ID, err = l.readID()
	if errors.Is(err, errNoID) {
		if why := surprise(l.at("dataDir")); why != "" {
			err = fmt.Errorf("%w (%s)", err, why)
		}
		l.fail(l.at("dataDir"), "%w", err)
		return
	} else if err != nil {
		l.errs = append(l.errs, err)
		return
	}
	var listed bool
	l.own, listed = m.Server(l.ID)
	if l.Ensemble.Outsider.Addresses != nil {
		l.own = l.Ensemble.Outsider
	} else if !listed {
		l.fail(entry{origin: l.myidFile()}, "the id is %d, but %s has no server.%[1]d line", l.ID, l.members[0].origin)
		return
	}
	if l.Tree.ExtendedTypes && l.ID > maxExtendedTypesID {
		l.fail(l.at("extendedTypesEnabled"), "needs a server id of at most %d, but myid is %d", maxExtendedTypesID, l.ID)
	}
	if l.peerType != "" && (l.peerType == "observer") != l.own.Observer {
		l.ignore(l.at("peerType"), "ignored: it disagrees with the role in server.%d", l.ID)
	}
}

// resolveClientAddr chooses between clientPort and the client part of the
// server's own line.
func (l *loader) resolveClientAddr() {
	own := l.own.ClientAddress()
	l.Client.Addr = own
	if own != "" { // What is built in gives way to the operator's line.
		if l.at("clientPort").source == fromBuiltin {
			l.clientPort = l.own.ClientPort
		}
		if l.at("clientPortAddress").source == fromBuiltin {
			l.clientHost = l.own.ClientHost
		}
	}
	if !l.has("clientPort") {
		if l.has("clientPortAddress") {
			l.fail(l.at("clientPortAddress"), "needs clientPort")
		} else if own == "" && !l.has("secureClientPort") {
			l.warn(l.at("clientPort"), "not set, here or in this server's own line, so no client can connect")
		}
		return
	}
	static := net.JoinHostPort(l.clientHost, strconv.Itoa(l.clientPort))
	if own == "" {
		l.Client.Addr = static
		return
	}
	// A host name parses as the zero Addr.
	staticIP, _ := netip.ParseAddr(l.clientHost)
	ownIP, _ := netip.ParseAddr(l.own.ClientHost)
	bothIPs := staticIP.IsValid() && ownIP.IsValid()
	line := l.serverLine(l.own.ID)
	disagrees := fmt.Sprintf("%s disagrees with %s in %s (%s)", static, own, line.key, line.place())
	switch {
	case l.clientPort != l.own.ClientPort:
		l.fail(l.at("clientPort"), "%s", disagrees)
	case staticIP.IsUnspecified(), strings.EqualFold(l.clientHost, l.own.ClientHost), bothIPs && staticIP.Unmap() == ownIP:
	case bothIPs, ownIP.IsUnspecified():
		l.fail(l.at("clientPortAddress"), "%s", disagrees)
	default:
		// Apache resolves both names and compares the addresses. ZabKeeper only warns, because a name may
		// not resolve yet.
		l.warn(l.at("clientPortAddress"), "%s, which is used; the two should be the same address", disagrees)
	}
}
