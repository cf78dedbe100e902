package clients

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file keeps the record on disk. Frames are appended, and not synced, so that the log's syncs have the disk to
// themselves. At a start, when the file has doubled, and after a failed write, it is replaced by what is in memory.

const (
	// maxFileBytes is more than twice what the budgets can hold.
	maxFileBytes = 160 << 20
	// retryAfter is how long a disk is left alone after it has failed.
	retryAfter = 10 * time.Second
)

func (r *Record) path() string { return filepath.Join(r.options.Dir, store.ClientsName) }

// Load reads the file, as far as it is intact. It must come before Run.
func (r *Record) Load() {
	content, err := vfs.ReadFile(r.options.Files, r.path(), maxFileBytes)
	r.lock.Lock()
	defer r.lock.Unlock()
	for len(content) > 0 {
		connections, size, damage := decodeFirst(content)
		if damage != nil {
			err, size = damage, len(content)
			if next := bytes.Index(content[1:], []byte(frameMark)); next >= 0 {
				size = 1 + next
			}
		}
		for _, c := range connections {
			r.add(c)
		}
		r.trimIfDue()
		content = content[size:]
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.options.Log.Warn().Str("file", r.path()).Err(err).Msg("going on without a part of the record of clients")
	}
}

func (r *Record) keepFile(ctx context.Context) {
	log := r.options.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Hour})
	for {
		stopping := ctx.Err() != nil
		switch err := r.write(ctx); {
		case err == nil, errors.Is(err, errBehind):
		case errors.Is(err, context.Canceled):
			return
		default:
			log.Warn().Str("file", r.path()).Err(err).Msg("keeping the record of clients only in memory, until it can be written")
			if stopping {
				return
			}
			pause(ctx, retryAfter)
		}
	}
}

// write replaces the file, and then appends to it. It returns nil when the file should be replaced again.
func (r *Record) write(ctx context.Context) error {
	feed, present := r.subscribe(false)
	defer r.unsubscribe(feed)
	for len(present) == 0 { // A server that has had no client needs no file.
		var err error
		if present, err = r.next(ctx, feed); err != nil {
			return err
		}
	}
	var size int64
	writeAll := func(f vfs.File, news [][]byte) error {
		for _, frame := range news {
			if _, err := f.WriteAt(frame, size); err != nil {
				return err
			}
			size += int64(len(frame))
		}
		return nil
	}
	replacement := vfs.Replacement{Path: r.path(), Temp: filepath.Join(r.options.Dir, "zabkeeper.tmp.clients"+vfs.PrivateSuffix)}
	if err := replacement.Write(r.options.Files, func(f vfs.File) error { return writeAll(f, present) }); err != nil {
		return err
	}
	f, err := r.options.Files.Edit(r.path())
	if err != nil {
		return err
	}
	defer f.Close()
	for limit := 2*size + int64(r.budget.slack); size < limit; {
		news, err := r.next(ctx, feed)
		if err == nil {
			err = writeAll(f, news)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
