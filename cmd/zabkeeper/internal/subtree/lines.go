// Package subtree exports znodes as JSON lines, and imports them.
package subtree

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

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

// Exported counts what Export met.
type Exported struct{ Znodes, Ephemerals int }

// Export writes what walk visits, less ephemerals and, unless top is in it, /zookeeper.
func Export(to io.Writer, top string, walk func(visit func(znode.Node) error) error) (e Exported, err error) {
	buffered := bufio.NewWriter(to)
	lines := json.NewEncoder(buffered)
	lines.SetEscapeHTML(false)
	err = walk(func(n znode.Node) error {
		switch {
		case top == "/" && znode.Within(n.Path, znode.System):
			return nil
		case n.Stat.EphemeralOwner != 0:
			e.Ephemerals++
			return nil
		}
		e.Znodes++
		// A cversion counts both the creation and the deletion of children.
		sequence := int32(uint32(n.Stat.Cversion+n.Stat.NumChildren) / 2)
		return lines.Encode(Line{n.Path, znode.DataOf(n.Data), n.ACL, n.Container, n.TTL, sequence})
	})
	if err != nil {
		return e, err
	}
	return e, buffered.Flush()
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
	if err := scanner.Err(); err != nil {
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

func parse(text []byte) (l Line, err error) {
	if !utf8.Valid(text) {
		return l, errors.New("it is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&l); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return l, errors.New("it is cut short: each line must be one whole JSON object")
	case err != nil:
		return l, err
	case decoder.InputOffset() < int64(len(text)):
		return l, errors.New("something follows the JSON object")
	case l.Text != nil && l.Base64 != nil:
		return l, errors.New("it has both data and data_base64")
	case len(l.Bytes()) > client.MaxData:
		return l, fmt.Errorf("its data is longer than %d bytes", client.MaxData)
	case len(l.ACL) == 0:
		return l, errors.New(`it has no acl; the open one is ["world:anyone:cdrwa"]`)
	case l.TTL < 0 || l.TTL >= 1<<40 || l.TTL > 0 && l.Container:
		return l, errors.New("ttl_ms is out of range, or on a container")
	}
	l.Path, err = znode.CleanPath(l.Path)
	return l, err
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
