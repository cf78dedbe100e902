// Package editor lets a person change some data in the editor of their choice.
package editor

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
)

// A Draft is data in a file of its own, in a directory that only this user may enter. An editor's swap and backup
// files land in that directory too.
type Draft struct {
	File string

	original, shown []byte
	asHex           bool
}

// unsafeInName matches what an editor or a shell might take for more than a file's name.
var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._]`)

// New writes data to a file whose name resembles name, so that the editor knows its syntax.
func New(name string, data []byte, asHex bool) (*Draft, error) {
	dir, err := os.MkdirTemp("", "zabkeeper-edit-")
	if err != nil {
		return nil, err
	}
	name = unsafeInName.ReplaceAllString(name[max(0, len(name)-100):], "_")
	d := &Draft{File: filepath.Join(dir, name), original: data, shown: data, asHex: asHex}
	if asHex {
		d.File, d.shown = d.File+".hex", nil
		for row := range slices.Chunk(data, 16) {
			d.shown = fmt.Appendf(d.shown, "% x\n", row)
		}
	}
	if err := os.WriteFile(d.File, d.shown, 0o600); err != nil {
		d.Discard()
		return nil, err
	}
	return d, nil
}

// Edit runs $VISUAL, $EDITOR or vi, and waits for it. As for git, the variable is a command line for sh.
func (d *Draft) Edit(in io.Reader, out, errOut io.Writer) error {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	cmd := exec.Command("/bin/sh", "-c", editor+` "$@"`, editor, d.File)
	cmd.Stdout, cmd.Stderr = out, errOut
	if file, ok := in.(*os.File); ok {
		cmd.Stdin = file
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the editor %q has failed (VISUAL or EDITOR names it): %w", editor, err)
	}
	return nil
}

// IsTouched reports whether the file has anything that it was not given.
func (d *Draft) IsTouched() bool {
	content, err := os.ReadFile(d.File)
	return !errors.Is(err, os.ErrNotExist) && !bytes.Equal(content, d.shown)
}

// Data returns the edited data. Most editors end a file with a newline, which would change a value such as a host's
// name. So unless exact is set, one final newline is dropped if the original had none.
func (d *Draft) Data(exact bool) ([]byte, error) {
	data, err := os.ReadFile(d.File)
	switch {
	case err != nil:
	case d.asHex:
		data, err = hex.DecodeString(strings.Join(strings.Fields(string(data)), ""))
	case !exact && !bytes.HasSuffix(d.original, []byte("\n")):
		var hadNewline bool
		if data, hadNewline = bytes.CutSuffix(data, []byte("\n")); hadNewline && !bytes.HasSuffix(d.original, []byte("\r")) {
			data = bytes.TrimSuffix(data, []byte("\r"))
		}
	}
	if len(data) > client.MaxData {
		return nil, fmt.Errorf("the data is longer than %d bytes", client.MaxData)
	}
	return append([]byte{}, data...), err
}

// Keep leaves a file that holds exactly data, as "set --file" takes it, and returns its name.
func (d *Draft) Keep(data []byte) string {
	name := d.File
	if d.asHex {
		name = strings.TrimSuffix(name, ".hex")
	}
	temporary := name + ".new" // A full disk must not cost the edit that is there already.
	if os.WriteFile(temporary, data, 0o600) != nil || os.Rename(temporary, name) != nil {
		return d.File
	}
	return name
}

// Discard removes the file and its directory.
func (d *Draft) Discard() { _ = os.RemoveAll(filepath.Dir(d.File)) } // What is left is private.
