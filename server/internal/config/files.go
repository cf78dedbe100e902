package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf16"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// MembershipFiles stores memberships beside zoo.cfg, in Apache's files, and in
// dataDir, since zoo.cfg may be in a ConfigMap or be made anew with a container. A
// crash at any point leaves the old membership or the new. Calls must not overlap.
type MembershipFiles struct {
	file, keptFile string
	id             quorum.ServerID
	stored         *kept // What the next start would find. zoo.cfg cannot say: it may have been edited.
}

// MembershipFiles returns the place for this server's memberships. It needs c.File to exist.
func (c *Config) MembershipFiles() MembershipFiles {
	stored := kept{active: c.Membership, reconfigured: c.Membership.Version() > 0, mirrored: c.Membership.Version() > 0}
	if c.kept != nil {
		stored = *c.kept
	}
	stored.proposed = c.Proposed
	return MembershipFiles{c.File, c.keptFile(), c.ID, &stored}
}

// StoreProposed durably records m as proposed, in zoo.cfg.dynamic.next.
func (f MembershipFiles) StoreProposed(m *quorum.Membership) error {
	if !f.isFixed() {
		if err := f.writeProposed(m); err != nil {
			return err
		}
	}
	return f.keep(f.stored.with(f.stored.active, m))
}

// Activate durably makes m the membership that the server starts from. It
// writes zoo.cfg.dynamic.V and points zoo.cfg at it. A proposed membership is
// deleted, unless it is newer than m.
func (f MembershipFiles) Activate(m *quorum.Membership) error {
	next := f.stored.with(m, f.stored.proposed)
	if next.mirrored = !f.isFixed(); next.mirrored {
		if next.proposed != nil { // Only dataDir may have had it.
			if err := f.writeProposed(next.proposed); err != nil {
				return err
			}
		}
		if err := f.writeActive(m); err != nil {
			return err
		}
	}
	return f.keep(next)
}

// isFixed reports whether zoo.cfg cannot be replaced. Only an attempt shows that
// of a file that is mounted by itself. Any other fault comes up again in the caller.
func (f MembershipFiles) isFixed() bool {
	text, err := readFile(f.file)
	if err == nil {
		err = f.replace(f.file, text)
	}
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EBUSY)
}

func (f MembershipFiles) keep(k kept) error {
	*f.stored = k
	return replaceFile(f.keptFile, k.text(), 0o644) // Any client can read the membership.
}

func (f MembershipFiles) writeProposed(m *quorum.Membership) error {
	return f.replace(f.file+proposedSuffix, dynamicText(m, true))
}

func (f MembershipFiles) writeActive(m *quorum.Membership) error {
	dynamic, err := filepath.Abs(dynamicName(f.file, m))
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
		if err := f.writeProposed(m); err != nil {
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

func dynamicName(file string, m *quorum.Membership) string {
	return fmt.Sprintf("%s.dynamic.%x", file, int64(m.Version()))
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

// replace gives the file the permissions of zoo.cfg, which may be guarding a secret.
func (f MembershipFiles) replace(name string, text []byte) error {
	info, err := os.Stat(f.file)
	if err != nil {
		return err
	}
	return replaceFile(name, text, info.Mode().Perm())
}

// replaceFile puts text in the named file, wholly or not at all.
func replaceFile(name string, text []byte, mode fs.FileMode) error {
	tmp := name + ".tmp"
	if err := os.Remove(tmp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	w, err := os.OpenFile(tmp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	if err := errors.Join(err, w.Chmod(mode), w.Sync(), w.Close()); err != nil {
		return err
	}
	if err := os.Rename(tmp, name); err != nil {
		return errors.Join(err, os.Remove(tmp))
	}
	return vfs.OS().SyncDir(filepath.Dir(name))
}
