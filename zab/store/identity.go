package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// The ensemble's identity is kept as its encoding, followed by a CRC-32 of that.
const (
	identityName     = "zabkeeper.ensemble" + vfs.PrivateSuffix
	maxIdentityBytes = 4096
)

var errBadIdentity error = classified{errors.New("its checksum is wrong"), ErrCorrupt}

// ReadIdentity returns the identity kept in a version-2 directory, or the zero Identity if
// there is none. An error matches ErrCorrupt if the file is damaged.
func ReadIdentity(files vfs.FS, dir string) (peer.Identity, error) {
	content, err := vfs.ReadFile(files, filepath.Join(dir, identityName), maxIdentityBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return peer.Identity{}, nil
	}
	if err != nil {
		return peer.Identity{}, fmt.Errorf("cannot read %s, which holds the ensemble's identity and the secret of its session passwords: %w",
			identityName, advised(err))
	}
	end := len(content) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(content[:end]) != binary.BigEndian.Uint32(content[end:]) {
		return peer.Identity{}, errBadIdentity
	}
	return peer.DecodeIdentity(content[:end])
}

// Identity returns the ensemble's identity. If the file is damaged, nothing can bring its
// content back, so Identity warns and returns the zero Identity. That costs no data: a
// member gets the identity from its leader, and a standalone server's clients open new
// sessions. A file that cannot be read is an error, because the operator can mend that,
// and a server that went on would replace a secret that is still good.
func (s *Store) Identity() (peer.Identity, error) {
	i, err := ReadIdentity(s.fs, s.snapDir)
	if errors.Is(err, errBadIdentity) {
		s.opts.Log.Warn().Str("file", filepath.Join(s.snapDir, identityName)).Err(err).
			Msg("going on without the ensemble's identity and the secret of its session passwords")
		return i, nil
	}
	return i, err
}

// SetIdentity durably replaces the identity.
func (s *Store) SetIdentity(i peer.Identity) error {
	if s.failed != nil {
		return s.failed
	}
	content := i.Append(nil)
	content = binary.BigEndian.AppendUint32(content, crc32.ChecksumIEEE(content))
	r := s.replacement(filepath.Join(s.snapDir, identityName))
	r.Temp += vfs.PrivateSuffix
	return s.check(r.WriteBytes(s.fs, content))
}
