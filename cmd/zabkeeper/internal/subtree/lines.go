// Package subtree exports znodes as JSON lines and imports them, and copies, compares and searches subtrees.
package subtree

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// A Line is one znode.
type Line struct {
	Path string `json:"path"`
	znode.Data
	ACL       []znode.ACL `json:"acl"`
	Container bool        `json:"container,omitempty"`
	TTL       int64       `json:"ttl_ms,omitempty"`
	Sequence  int32       `json:"sequence,omitempty"` // The number that its next sequential child gets.
}

func lineOf(n znode.Node) Line {
	// A cversion counts both the creation and the deletion of children.
	sequence := int32(uint32(n.Stat.Cversion+n.Stat.NumChildren) / 2)
	return Line{n.Path, znode.DataOf(n.Data), n.ACL, n.Container, n.TTL, sequence}
}

// Exported counts the znodes that Export wrote, and the ephemerals that it left out.
type Exported struct {
	Znodes     int `json:"znodes"`
	Ephemerals int `json:"ephemerals"`
}

// Export writes a line for each znode that walk visits. It leaves out ephemerals.
func Export(to io.Writer, walk func(visit func(znode.Node) error) error) (e Exported, err error) {
	buffered := bufio.NewWriter(to)
	err = walk(func(n znode.Node) error {
		if n.Stat.EphemeralOwner != 0 {
			e.Ephemerals++
			return nil
		}
		e.Znodes++
		return znode.EncodeLine(buffered, lineOf(n))
	})
	if err != nil && !client.IsPartial(err) {
		return e, err
	}
	return e, cmp.Or(buffered.Flush(), err)
}

// maxLine has room for data in which every byte is escaped.
const maxLine = 8 * client.MaxData

// Read checks a whole export, and returns it with parents first. If to is not
// empty, the subtree is moved there.
func Read(from io.Reader, to string) ([]Line, error) {
	var lines []Line
	scanner := bufio.NewScanner(from)
	scanner.Buffer(nil, maxLine)
	for number := 1; scanner.Scan(); number++ {
		text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		line, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		lines = append(lines, line)
	}
	if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("a line is longer than %d bytes", maxLine)
	} else if err != nil {
		return nil, err
	}
	if len(lines) == 0 {
		return nil, errors.New("there is no znode in it")
	}
	slices.SortStableFunc(lines, func(a, b Line) int { return strings.Compare(a.Path, b.Path) })
	for i := 1; i < len(lines); i++ {
		if lines[i].Path == lines[i-1].Path {
			return nil, fmt.Errorf("%s occurs twice", lines[i].Path)
		}
	}
	if to != "" {
		return lines, move(lines, to)
	}
	return lines, nil
}

func move(lines []Line, to string) error {
	top := lines[0].Path
	for i, l := range lines {
		if !znode.Within(l.Path, top) {
			return fmt.Errorf("only one subtree can be moved, and %s is not under %s", l.Path, top)
		}
		lines[i].Path = path.Join(to, l.Path[len(top):])
	}
	return nil
}
