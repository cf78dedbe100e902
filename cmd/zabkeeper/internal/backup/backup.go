// Package backup takes a snapshot from a running server, and keeps the latest in a directory.
package backup

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/adminport"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/history"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

const (
	attempts = 5
	pause    = 400 * time.Millisecond // A server accepts one request for a snapshot every 0.3 s.
)

var (
	errBusy  = errors.New("the server has just taken another snapshot")
	errFuzzy = errors.New("the tree changed while the server wrote the snapshot")
)

// A Request says where a backup comes from, and where it goes.
type Request struct {
	adminport.Caller
	Member  *client.Target // Unless it is nil, a control connection takes the place of the admin port.
	File    string
	Replace bool

	temp string // Where the file is written first; by default a random name beside it.
}

// Taken describes a backup.
type Taken struct {
	File     string    `json:"file"`
	Zxid     znode.Hex `json:"zxid"`
	Znodes   int       `json:"znodes"`
	Bytes    int64     `json:"bytes"`
	Verified bool      `json:"digest_verified"`
}

// Take fetches a backup, and tries again if the server is busy or the snapshot is fuzzy.
// The file gets its name only once it is verified and durable.
func Take(ctx context.Context, r Request, o history.Options) (*Taken, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(r.File); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file: name the file to write", r.File)
	} else if err == nil && !r.Replace {
		return nil, fmt.Errorf("%s exists: --replace overwrites it once the new backup is verified", r.File)
	}
	began := time.Now()
	for attempt := 1; ; attempt++ {
		taken, err := r.try(ctx, o)
		fuzzy := errors.Is(err, errFuzzy) || errors.Is(err, replicated.ErrDigest)
		switch {
		case !fuzzy && !errors.Is(err, errBusy), !fuzzy && attempt == attempts:
			return taken, err
		case attempt == attempts:
			return nil, fmt.Errorf("none of %d snapshots was consistent, as happens while Apache takes writes: %w.\n"+
				"On the server's host this makes an exact copy while it runs; add --log-dir if it has a dataLogDir:\n"+
				"  zabkeeper restore --as-of %s DATADIR NEWDIR\nThe snapshot in NEWDIR/version-2 is then a backup",
				attempts, err, began.UTC().Format(time.RFC3339))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// try makes one attempt. Only its owner may read the file, because a backup holds all
// data whatever the ACLs say.
func (r Request) try(ctx context.Context, o history.Options) (*Taken, error) {
	temp, fetch := cmp.Or(r.temp, filepath.Join(filepath.Dir(r.File), ".zabkeeper-backup-"+rand.Text())), r.download
	if r.Member != nil {
		fetch = r.receive
	}
	file, taken := vfs.Replacement{Path: r.File, Temp: temp, Access: vfs.Access{Mode: 0o600}}, &Taken{File: r.File}
	err := file.Write(vfs.OS(), func(f vfs.File) error {
		if err := fetch(ctx, io.NewOffsetWriter(f, 0), taken, o); err != nil {
			return err
		}
		return taken.verify(temp, o)
	})
	if err != nil {
		return nil, err
	}
	return taken, nil
}

// verify loads the snapshot that was downloaded, and records what it holds.
func (t *Taken) verify(path string, o history.Options) error {
	s, err := history.ReadBackup(path, o)
	if err != nil {
		return err
	}
	// t.Zxid came in the response's header, and is where the server began to write. If
	// the snapshot ends later, only a digest can show that it is exact all the same.
	ended := znode.Hex(s.Zxid())
	if ended > t.Zxid && !s.HasDigest() && !o.IgnoreDigest {
		return errFuzzy
	}
	t.Zxid, t.Znodes, t.Verified = max(t.Zxid, ended), s.Znodes(), s.HasDigest()
	return nil
}

func (r Request) download(ctx context.Context, to io.Writer, taken *Taken, o history.Options) error {
	response, err := r.Call(ctx, http.MethodGet, "snapshot")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if taken.Zxid, err = znode.ParseHex(response.Header.Get("last_zxid")); err != nil || response.StatusCode != http.StatusOK {
		return refusal(response)
	}
	size, _ := strconv.ParseInt(response.Header.Get("snapshot_size"), 10, 64) // Only the progress bar needs the size.
	o.Progress.Bytes("receiving", cmp.Or(size, -1))
	if taken.Bytes, err = io.Copy(io.MultiWriter(to, o.Progress), response.Body); err != nil {
		return fmt.Errorf("the snapshot broke off after %d bytes: %w", taken.Bytes, err)
	}
	return nil
}

func refusal(response *http.Response) error {
	var answer struct{ Error string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&answer) // Apache often sends a status with no body.
	text := fmt.Sprintf("the server sent no snapshot, but status %d", response.StatusCode)
	if answer.Error != "" {
		text += fmt.Sprintf(" and %.300q", answer.Error)
	}
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		return errBusy
	case http.StatusUnauthorized, http.StatusForbidden:
		return client.Because(client.NoAuth, errors.New(text+"; give an identity that may read all of the tree, in "+client.AuthVariable+" or --auth-file"))
	case http.StatusBadRequest:
		text += "; a port with admin.forceHttps needs --tls"
	case http.StatusServiceUnavailable:
		text += "; see admin.snapshot.enabled"
	}
	return errors.New(text)
}
