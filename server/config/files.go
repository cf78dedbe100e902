package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// MembershipFiles stores memberships beside zoo.cfg, in Apache's files. A crash
// at any point leaves files from which either server starts, with the old
// membership or the new. Calls must not overlap.
type MembershipFiles struct {
	file string
	id   quorum.ServerID
}

// MembershipFiles returns the place for this server's memberships. It needs
// c.File to exist, in a directory that can be written to.
func (c *Config) MembershipFiles() MembershipFiles { return MembershipFiles{c.File, c.ID} }

// StoreProposed durably records m as proposed, in zoo.cfg.dynamic.next.
func (f MembershipFiles) StoreProposed(m *quorum.Membership) error {
	return f.replace(f.file+proposedSuffix, dynamicText(m, true))
}

// Activate durably makes m the membership that the server starts from. It
// writes zoo.cfg.dynamic.V and points zoo.cfg at it. A proposed membership is
// deleted, unless it is newer than m.
func (f MembershipFiles) Activate(m *quorum.Membership) error {
	dynamic, err := filepath.Abs(fmt.Sprintf("%s.dynamic.%x", f.file, int64(m.Version())))
	if err != nil {
		return err
	}
	old, err := readFile(f.file)
	if err != nil {
		return err
	}
	own, _ := m.Server(f.id)
	static, hadMembers, err := rewrite(f.file, old, dynamic, own.ClientHost != "")
	if err != nil {
		return err
	}
	proposed, err := readProposed(f.file)
	if err != nil {
		return err
	}
	if proposed != nil && proposed.Version() < m.Version() {
		// After a crash Apache would take it for pending, though it is older.
		if err := f.StoreProposed(m); err != nil {
			return err
		}
	}
	if err := f.replace(dynamic, dynamicText(m, false)); err != nil {
		return err
	}
	if hadMembers {
		if err := f.replace(f.file+".bak", old); err != nil {
			return err
		}
	}
	// This is the step that changes the membership.
	if err := f.replace(f.file, static); err != nil {
		return err
	}
	if proposed == nil || proposed.Version() > m.Version() {
		return nil
	}
	if err := os.Remove(f.file + proposedSuffix); err != nil {
		return err
	}
	return vfs.OS().SyncDir(filepath.Dir(f.file))
}

func dynamicText(m *quorum.Membership, withVersion bool) []byte {
	lines := strings.Split(m.String(), "\n")
	if !withVersion {
		lines = lines[:len(lines)-1]
	}
	slices.Sort(lines)
	return []byte(strings.Join(lines, "\n"))
}

// rewrite returns zoo.cfg without the lines that the dynamic file takes over,
// and with a pointer to it. That comes last, where scripts look for it.
func rewrite(file string, old []byte, dynamic string, dropClientPort bool) (text []byte, hadMembers bool, err error) {
	for _, l := range splitLines(old) {
		e, err := l.parse(file)
		if err != nil {
			return nil, false, err
		}
		switch {
		case isMemberKey(e.key):
			hadMembers = true
		case e.key == "dynamicConfigFile", e.key == "peerType":
		case dropClientPort && (e.key == "clientPort" || e.key == "clientPortAddress"):
		default:
			text = append(text, l.raw...)
			if len(text) > 0 && text[len(text)-1] != '\n' {
				text = append(text, '\n')
			}
			if l.open { // It would swallow the pointer.
				text = append(text, '\n')
			}
		}
	}
	pointer := []byte("dynamicConfigFile=" + escape(dynamic) + "\n")
	if back, err := parseEntries(file, pointer); err != nil || back[0].value != dynamic {
		return nil, false, fmt.Errorf("%s: the path %q cannot be written in a properties file", file, dynamic)
	}
	return append(text, pointer...), hadMembers, nil
}

// escape spells a value in ASCII.
func escape(value string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(value)) {
		if unit < ' ' || unit > '~' || unit == '\\' {
			fmt.Fprintf(&b, `\u%04x`, unit)
		} else {
			b.WriteRune(rune(unit))
		}
	}
	return b.String()
}

// replace puts text in the named file, wholly or not at all. The file gets the
// permissions of zoo.cfg, which may be guarding a secret.
func (f MembershipFiles) replace(name string, text []byte) error {
	info, err := os.Stat(f.file)
	if err != nil {
		return err
	}
	tmp := name + ".tmp"
	if err := os.Remove(tmp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	w, err := os.OpenFile(tmp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	if err := errors.Join(err, w.Chmod(info.Mode().Perm()), w.Sync(), w.Close()); err != nil {
		return err
	}
	if err := os.Rename(tmp, name); err != nil {
		return err
	}
	return vfs.OS().SyncDir(filepath.Dir(name))
}
