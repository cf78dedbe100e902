package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// keptName is the file in dataDir that keeps the memberships, whatever becomes of zoo.cfg.
const keptName = "zabkeeper.membership"

// kept is what that file holds. One rename replaces all of it.
type kept struct {
	active, proposed *quorum.Membership

	// reconfigured says that the lines have at some time been others than zoo.cfg's.
	// An edit of zoo.cfg then does not count: it could bring back a quorum of
	// members that have missed writes.
	reconfigured bool

	// mirrored says that Apache's files were given the active membership too.
	mirrored bool
}

func sameLines(a, b *quorum.Membership) bool {
	return bytes.Equal(dynamicText(a, false), dynamicText(b, false))
}

// with returns k with other memberships. A proposed one that is not the newer is dropped.
func (k kept) with(active, proposed *quorum.Membership) kept {
	if proposed != nil && proposed.Version() <= active.Version() {
		proposed = nil
	}
	changed := !sameLines(active, k.active) || proposed != nil && !sameLines(proposed, k.active)
	return kept{active, proposed, k.reconfigured || changed, k.mirrored}
}

func (k kept) text() []byte {
	text := fmt.Appendf(nil, "# ZabKeeper's own record of the membership.\nreconfigured=%t\nmirrored=%t\n", k.reconfigured, k.mirrored)
	add := func(prefix string, m *quorum.Membership) {
		for line := range strings.Lines(m.String() + "\n") {
			text = append(text, prefix+line...)
		}
	}
	if add("active.", k.active); k.proposed != nil {
		add("proposed.", k.proposed)
	}
	return text
}

// readKept also returns the lines of the active membership.
func readKept(name string) (k kept, lines []entry, err error) {
	entries, err := readEntries(name)
	if err != nil {
		return k, nil, err
	}
	parse := func(prefix string) (m *quorum.Membership, lines []entry) {
		for _, e := range entries {
			if key, ok := strings.CutPrefix(e.key, prefix); ok {
				e.key = key
				lines = append(lines, e)
			}
		}
		if lines == nil {
			return nil, nil
		}
		m, fault := parseMembership(lines)
		// The version is the last line, so without it some may be missing.
		if fault == nil && (len(m.Voters()) == 0 || lines[len(lines)-1].key != "version") {
			fault = fmt.Errorf("%s: a membership is incomplete", name)
		}
		err = errors.Join(err, fault)
		return m, lines
	}
	k.proposed, _ = parse("proposed.")
	if k.active, lines = parse("active."); lines == nil {
		err = fmt.Errorf("%s: there is no membership in it", name)
	}
	says := func(key, value string) bool {
		return slices.ContainsFunc(entries, func(e entry) bool { return e.key == key && e.value == value })
	}
	k.reconfigured, k.mirrored = !says("reconfigured", "false"), says("mirrored", "true")
	return k, lines, err
}

func (c *Config) keptFile() string { return filepath.Join(c.Storage.DataDir, keptName) }

// yieldsTo reports whether the membership that a zoo.cfg lists counts in the place of k.
func (k kept) yieldsTo(listed *quorum.Membership, file string) bool {
	same := sameLines(k.active, listed)
	switch {
	case listed.Version() > k.active.Version(), !same && !k.reconfigured:
		return true
	case !k.mirrored, same && listed.Version() == k.active.Version():
		return false
	}
	// Beside the dynamic file, somebody has edited zoo.cfg, as they would for Apache.
	// Without it, the directory has been made anew.
	_, err := os.Stat(dynamicName(file, k.active))
	return err == nil
}

// preferKept puts the kept memberships in the place of zoo.cfg's, if they count.
func (l *loader) preferKept() error {
	name, listed := l.keptFile(), l.Membership
	k, lines, err := readKept(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%w; copy this file from another member, or delete it to go by %s", err, l.File)
	}
	if k.yieldsTo(listed, l.File) {
		return nil
	}
	// Apache may have run since, and been proposed a later one.
	if l.Proposed == nil || l.Proposed.Version() <= cmp.Or(k.proposed, k.active).Version() {
		l.Proposed = k.proposed
	}
	if l.Membership, l.kept = k.active, &k; sameLines(k.active, listed) {
		return nil
	}
	l.warn(entry{origin: name}, "its membership, of version %x, is used and not the other one in %s; to go by that, stop the server and delete this file",
		int64(k.active.Version()), l.File)
	id, _ := l.readID() // A fault is reported when the id is needed.
	if own, isMember := k.active.Server(id); own.ClientHost != "" {
		// As Activate drops them from a zoo.cfg that it can replace.
		delete(l.given, "clientPort")
		delete(l.given, "clientPortAddress")
	} else if own, isListed := listed.Server(id); isListed && !isMember {
		// It was removed, or has yet to be added, and follows without a vote.
		l.Ensemble.Outsider, lines = own, append(lines, l.serverLine(id))
	}
	l.members = lines
	return nil
}
