// Package bundle collects what a bug report needs from the members of an ensemble, and writes it as one archive.
package bundle

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/server"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// A Summary says what a bundle has and lacks. The archive has it as summary.json.
type Summary struct {
	File    string           `json:"file,omitempty"`
	Time    time.Time        `json:"time"`
	Version string           `json:"command_version"`
	Shares  []Share          `json:"members"`
	Unseen  []control.Unseen `json:"unseen"`
	Notes   []string         `json:"notes"`
}

// A Share is one member's directory in the archive.
type Share struct {
	Directory string            `json:"directory"`
	FromWords bool              `json:"from_words"`
	Files     []string          `json:"files"`
	Missing   map[string]string `json:"missing"`

	content map[string][]byte
}

// A Bundle is ready to be archived.
type Bundle struct{ Summary }

// Collect asks the ensemble. A member that takes no control connections is sent four-letter words instead.
func Collect(ctx context.Context, c *client.Control, options control.BundleOptions, bar *progress.Bar) (*Bundle, error) {
	b := &Bundle{Summary{Time: time.Now().UTC().Truncate(time.Second), Version: server.Version, Notes: []string{}}}
	var got control.Bundles
	var shown int64
	bar.Items("profiling", 100)
	c.Progress = func(p control.Progress) {
		bar.Add(int(p.Done - shown))
		shown = p.Done
	}
	if err := c.Call(ctx, control.Bundle, options, &got); errors.Is(err, control.ErrNotOffered) {
		b.Notes = append(b.Notes, "No member takes control connections, so only the addresses that were given are covered.")
	} else if err != nil {
		return nil, err
	}
	for _, m := range got.Members {
		b.add(Share{Directory: directory(m.ID), Missing: m.Missing, content: m.Files})
	}
	b.Unseen = append([]control.Unseen{}, got.Unseen...)
	b.addWords(ctx, c, got.ClientAddresses)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if len(b.Shares) == 0 {
		return nil, errors.New("no server has answered a four-letter word")
	}
	return b, nil
}

func directory(id int64) string { return fmt.Sprint("server-", id) }

// plainName matches the names that cannot lead out of their directory when the archive is unpacked.
var plainName = regexp.MustCompile(`^\w[\w.-]*$`)

func (b *Bundle) add(s Share) {
	maps.DeleteFunc(s.content, func(name string, _ []byte) bool { return !plainName.MatchString(name) })
	s.Files = slices.Sorted(maps.Keys(s.content))
	b.Shares = append(b.Shares, s)
}

// Archive writes a compressed tar file.
func (b *Bundle) Archive(to io.Writer) error {
	compressed := gzip.NewWriter(to)
	archive := tar.NewWriter(compressed)
	var failure error
	add := func(name string, content []byte) {
		if failure == nil {
			failure = archive.WriteHeader(&tar.Header{Name: "zabkeeper-bundle/" + name, Mode: 0o600, Size: int64(len(content)), ModTime: b.Time})
		}
		if failure == nil {
			_, failure = archive.Write(content)
		}
	}
	summary, failure := json.MarshalIndent(b.Summary, "", "  ")
	add("summary.json", append(summary, '\n'))
	for _, s := range b.Shares {
		for _, name := range s.Files {
			add(s.Directory+"/"+name, s.content[name])
		}
	}
	if failure != nil {
		return failure
	}
	return errors.Join(archive.Close(), compressed.Close())
}
