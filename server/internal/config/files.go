package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf16"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// MembershipFiles stores memberships in two places: in Apache's files beside zoo.cfg,
// and in a file in dataDir. The second is needed because zoo.cfg may be in a ConfigMap,
// or be made anew with each container. A crash at any point leaves the old membership
// or the new. Calls must not overlap.
type MembershipFiles struct {
	fs             vfs.FS
	file, keptFile string
	id             quorum.ServerID

	// stored is what the next start would find. It is not read back from zoo.cfg,
	// because somebody may have edited that since the start.
	stored *kept
}

// MembershipFiles returns the place for this server's memberships. It needs c.File to exist.
func (c *Config) MembershipFiles() MembershipFiles { return NewMembershipFiles(vfs.OS(), c) }

// NewMembershipFiles is c.MembershipFiles on any file system, such as the simulator's.
func NewMembershipFiles(files vfs.FS, c *Config) MembershipFiles {
	stored := kept{active: c.Membership, reconfigured: c.Membership.Version() > 0, mirrored: c.Membership.Version() > 0}
	if c.kept != nil {
		stored = *c.kept
	}
	stored.proposed, stored.earlier = c.Proposed, c.earlierMemberships
	return MembershipFiles{files, c.File, c.keptFile(), c.ID, &stored}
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
	next.mirrored = !f.isFixed()
	if next.mirrored {
		if next.proposed != nil { // So far the proposal may be stored only in dataDir.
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

// isFixed reports whether zoo.cfg cannot be replaced, as when it is read-only, a mount
// point or a pipe. It finds out by replacing the file with its own content, because
// nothing else shows a file that is mounted by itself. It ignores other errors, which the
// caller will meet again.
func (f MembershipFiles) isFixed() bool {
	text, err := readFrom(f.fs, f.file)
	if err == nil {
		err = f.replace(f.file, text)
	}
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.ESPIPE)
}

func (f MembershipFiles) keep(k kept) error {
	*f.stored = k
	return f.write(f.keptFile, k.text(), vfs.Access{Mode: 0o644}) // The membership is no secret: any client can read it.
}

func (f MembershipFiles) writeProposed(m *quorum.Membership) error {
	return f.replace(f.file+proposedSuffix, dynamicText(m, true))
}

func (f MembershipFiles) writeActive(m *quorum.Membership) error {
	dynamic, err := filepath.Abs(dynamicName(f.file, m))
	if err != nil {
		return err
	}
	old, err := readFrom(f.fs, f.file)
	if err != nil {
		return err
	}
	own, _ := m.Server(f.id)
	static, hadMembers, err := rewrite(f.file, old, dynamic, own.ClientHost != "")
	if err != nil {
		return err
	}
	proposed, err := f.readProposed()
	if err != nil {
		return err
	}
	if proposed != nil && proposed.Version() < m.Version() {
		// The proposal is older than m. If a crash came before its deletion below, Apache
		// would take it for pending, so it is overwritten with m first.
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
	if err := f.fs.Remove(f.file + proposedSuffix); err != nil {
		return err
	}
	return f.fs.SyncDir(filepath.Dir(f.file))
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

// rewrite returns the text of zoo.cfg without the lines that the dynamic file takes over,
// and with a dynamicConfigFile line. That line comes last, where scripts look for it.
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
			if l.open { // A final backslash would join the next line to this one.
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

// replace writes zoo.cfg or a file beside it. The file gets the mode and the owner of
// zoo.cfg, which may hold a secret, and which the server's user must still be able to
// read after a run as root.
func (f MembershipFiles) replace(name string, text []byte) error {
	return f.write(name, text, vfs.Access{Like: f.file})
}

func (f MembershipFiles) write(name string, text []byte, a vfs.Access) error {
	return vfs.Replacement{Path: name, Temp: name + ".tmp", Access: a}.WriteBytes(f.fs, text)
}

// readProposed returns the membership in zoo.cfg.dynamic.next, or nil without that file.
func (f MembershipFiles) readProposed() (*quorum.Membership, error) {
	entries, err := readEntriesFrom(f.fs, f.file+proposedSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return parseMembership(entries)
}

// readFrom is readFile for the files that the server writes itself.
func readFrom(files vfs.FS, name string) ([]byte, error) {
	text, err := vfs.ReadFile(files, name, maxFileSize+1)
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s: larger than 1 MiB, so not a configuration file", name)
	}
	return text, err
}

func readEntriesFrom(files vfs.FS, name string) ([]entry, error) {
	text, err := readFrom(files, name)
	if err != nil {
		return nil, err
	}
	return parseEntries(name, text)
}
