//go:build conformance

package durability

import (
	"cmp"
	"encoding/binary"
	"hash/adler32"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// smallLogs is a line of zoo.cfg that limits the preallocated zeros after a log's last record to 64 KiB.
const smallLogs = "preAllocSize=64"

// dataFiles lists a server's files of one kind, "log" or "snapshot", oldest first.
func dataFiles(t *testing.T, s *harness.Server, kind string) []string {
	t.Helper()
	files := harness.Glob(t, s.DataDir, "version-2", kind+".*")
	slices.SortFunc(files, func(a, b string) int { return cmp.Compare(zxidOf(t, a), zxidOf(t, b)) })
	return files
}

func zxidOf(t *testing.T, file string) int64 {
	t.Helper()
	zxid, err := strconv.ParseInt(strings.Split(filepath.Base(file), ".")[1], 16, 64)
	harness.Check(t, err)
	return zxid
}

// logFile is a transaction log in memory, for a test to damage. It shares no code with the server.
type logFile struct {
	path    string
	content []byte
	records []record
}

// A record starts at offset. It is a checksum of 8 bytes, a length of 4 bytes, the txn, and an end-of-record byte.
type record struct {
	offset int
	txn    []byte // part of the file's content
}

func newestLog(t *testing.T, s *harness.Server) logFile {
	t.Helper()
	files := dataFiles(t, s, "log")
	if len(files) == 0 {
		t.Fatalf("no log in %s", s.DataDir)
	}
	l := logFile{path: files[len(files)-1]}
	var err error
	l.content, err = os.ReadFile(l.path)
	harness.Check(t, err)
	for offset := 16; offset+12 < len(l.content); {
		n := int(binary.BigEndian.Uint32(l.content[offset+8:]))
		if n == 0 {
			break
		}
		l.records = append(l.records, record{offset, l.content[offset+12:][:n]})
		offset += 12 + n + 1
	}
	if len(l.records) == 0 {
		t.Fatalf("no record in %s", l.path)
	}
	return l
}

func (l logFile) last() record { return l.records[len(l.records)-1] }

// fixChecksum recomputes the checksum of a record that the test has changed.
func (l logFile) fixChecksum(r record) {
	binary.BigEndian.PutUint64(l.content[r.offset:], uint64(adler32.Checksum(r.txn)))
}

func (l logFile) save(t *testing.T) {
	t.Helper()
	harness.Check(t, os.WriteFile(l.path, l.content, 0o644))
}
