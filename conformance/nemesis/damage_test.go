//go:build conformance

package nemesis

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A harm is one way to damage a data directory. It is given the logs and the snapshots, with the newest last.
type harm struct {
	name string
	do   func(logs, snapshots []string) error
}

func harms() []harm {
	const inFirstRecord = 40
	flip := func(b []byte) []byte {
		if len(b) > inFirstRecord {
			b[inFirstRecord] ^= 1
		}
		return b
	}
	zero := func(b []byte) []byte {
		clear(b[min(len(b), 512):min(len(b), 1024)])
		return b
	}
	cut := func(b []byte) []byte { return b[:min(len(b), inFirstRecord)] }
	return []harm{
		{"a flipped bit in the newest log", func(logs, _ []string) error { return rewrite(flip, newest(logs)) }},
		{"a zeroed sector in the newest log", func(logs, _ []string) error { return rewrite(zero, newest(logs)) }},
		{"the newest log cut short", func(logs, _ []string) error { return rewrite(cut, newest(logs)) }},
		{"no logs", func(logs, _ []string) error { return remove(logs) }},
		{"a flipped bit in every snapshot", func(_, snapshots []string) error { return rewrite(flip, snapshots) }},
	}
}

func newest(files []string) []string { return files[max(0, len(files)-1):] }

func rewrite(edit func([]byte) []byte, files []string) error {
	for _, name := range files {
		content, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		if err := os.WriteFile(name, edit(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func remove(files []string) (err error) {
	for _, name := range files {
		err = errors.Join(err, os.RemoveAll(name))
	}
	return err
}

// files returns the files in m's data directory whose names have this prefix, sorted by the number after the prefix.
func (n *nemesis) files(m *member, prefix string) []string {
	names := harness.Glob(n.t, m.DataDir, "version-2", prefix+".*")
	number := func(name string) int64 {
		zxid, _ := strconv.ParseInt(filepath.Ext(name)[1:], 16, 64)
		return zxid
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(number(a), number(b)) })
	return names
}

// damage damages the files of one ZabKeeper member, which has to notice and heal.
func (n *nemesis) damage() {
	n.settle()
	m := n.shuffled(slices.DeleteFunc(n.mortals(), func(m *member) bool { return m.kind != harness.ZabKeeper }))[0]
	// A harm may hit only files that recovery does not need, for example when a snapshot has just been taken. So go on
	// to the next harm until the member notices. The last harm in the list always hits.
	for _, h := range harms()[n.rng.IntN(len(harms())):] {
		n.logf("member %v gets %s", m, h.name)
		n.kill(m)
		harness.Check(n.t, h.do(n.files(m, "log"), n.files(m, "snapshot")))
		n.start(m)
		m.damaged = true
		n.awaitCommits(m)
		if strings.Contains(m.Log(), damagedLine) {
			n.await("the damaged member to heal", func() error {
				_, err := os.Stat(filepath.Join(m.DataDir, "version-2", "zabkeeper.damaged"))
				if err == nil || !strings.Contains(m.Log(), healedLine) {
					return errors.New("it does not count yet")
				}
				return nil
			})
			harness.Check(n.t, remove(n.files(m, "zabkeeper.aside")))
			return
		}
	}
	n.t.Fatalf("member %v has not noticed that it is damaged", m)
}
