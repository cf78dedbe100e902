package history

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file keeps those who read the files from harming the server, and strangers from holding up an administrator.

const (
	// step is how long a Turn works before it looks whether it should rest.
	step = 2 * time.Millisecond
	// A stranger rests so many times as long as an administrator, since it could search without end.
	strangersRest = 5
)

// Turns lets one caller at a time read the files. Administrators and strangers wait in separate queues, and a stranger's
// Turn stands still while an administrator has one. The zero value is ready for use.
type Turns struct {
	once                      sync.Once
	administrators, strangers *semaphore.Weighted
}

// A Turn is a file system for one caller. Its reads fail once the caller has gone.
type Turn struct {
	vfs.FS
	// Applied returns the server's last zxid. While that changes, the Turn rests between steps, since the
	// writes need the same cores and the same disk.
	Applied  func() int64
	Progress func(control.Progress)

	ctx      context.Context
	yieldsTo *semaphore.Weighted // Nil for an administrator.
	rest     int                 // A multiple of the time that it has worked.
	began    time.Time           // When the step began.
	seen     int64
}

// Take waits until t may be used, and returns the function that ends it.
func (q *Turns) Take(ctx context.Context, t *Turn, administrator bool) (end func(), err error) {
	q.once.Do(func() { q.administrators, q.strangers = semaphore.NewWeighted(1), semaphore.NewWeighted(1) })
	queue := q.administrators
	t.rest = 1
	if !administrator {
		queue, t.yieldsTo, t.rest = q.strangers, q.administrators, strangersRest
	}
	t.Progress(control.Progress{Stage: "waiting for another search"})
	if err := queue.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	t.ctx, t.began, t.seen = ctx, time.Now(), t.Applied()
	return func() { queue.Release(1) }, nil
}

// Open implements vfs.FS.
func (t *Turn) Open(path string) (vfs.File, error) {
	f, err := t.FS.Open(path)
	if err != nil {
		return nil, err
	}
	vfs.ReadOnce(f)
	size, _ := f.Size() // It is only for the progress.
	return &pacedFile{f, t, control.Progress{Stage: filepath.Base(path), Total: size}}, nil
}

func (t *Turn) pace(p control.Progress) error {
	if worked := time.Since(t.began); worked >= step {
		t.Progress(p)
		if applied := t.Applied(); applied != t.seen {
			t.seen = applied
			time.Sleep(time.Duration(t.rest) * min(worked, 10*step))
		}
		t.began = time.Now()
	}
	if t.yieldsTo != nil {
		if err := t.yieldsTo.Acquire(t.ctx, 1); err != nil {
			return err
		}
		t.yieldsTo.Release(1)
	}
	return t.ctx.Err()
}

type pacedFile struct {
	vfs.File
	turn     *Turn
	progress control.Progress
}

func (f *pacedFile) ReadAt(b []byte, offset int64) (int, error) {
	f.progress.Done = offset
	if err := f.turn.pace(f.progress); err != nil {
		return 0, err
	}
	return f.File.ReadAt(b, offset)
}
