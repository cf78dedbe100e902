package store

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
)

var (
	// ErrUnusable marks a data directory that is missing, in use, not writable
	// or laid out wrongly.
	ErrUnusable = errors.New("data directory unusable")
	// ErrCorrupt marks damage that may have cost acknowledged writes.
	ErrCorrupt = errors.New("damaged data")
	// ErrMaxBuffer marks a file or a txn that a higher jute.maxbuffer may accept.
	ErrMaxBuffer = errors.New("jute.maxbuffer may be too low")
	// ErrNoSnapshot means that the files cannot rebuild the state asked for.
	// Nothing was changed, and the store is still usable.
	ErrNoSnapshot = errors.New("no snapshot and log lead to that zxid")

	errClosed    = errors.New("store is closed")
	errNotLoaded = errors.New("store is not loaded")
)

// A classified error matches one of the errors above, without repeating its text.
type classified struct {
	error
	class error
}

func (c classified) Unwrap() []error { return []error{c.error, c.class} }

// corrupt says what is wrong at a place in a file. The result matches ErrCorrupt.
func corrupt(path string, offset int64, format string, args ...any) error {
	return classified{fmt.Errorf("%s at offset %d: %w", path, offset, fmt.Errorf(format, args...)), ErrCorrupt}
}

// intact wraps the failure to load a file whose checksums are right. The cause is a
// setting or a bug, which every member may share. If each of them then quarantined its
// files, the ensemble would have no data left, so Quarantine refuses such a cause.
type intact struct{ error }

func (i intact) Unwrap() error { return i.error }

// A damageReport is damage as a server reports it: a heading, the cause and advice.
type damageReport struct {
	cause  error
	advice string
}

func (r damageReport) Error() string   { return ErrCorrupt.Error() + ": " + r.cause.Error() + r.advice }
func (r damageReport) Unwrap() []error { return []error{r.cause, ErrCorrupt} }

// Corrupt reports damage whose description already says what the operator can do.
func Corrupt(cause error) error { return damageReport{cause: cause} }

// Brief describes damage in one line, without the heading and the general advice that
// are meant for a server's log.
func Brief(err error) string {
	if report, ok := errors.AsType[damageReport](err); ok {
		err = report.cause
	}
	return strings.ReplaceAll(err.Error(), "\n", "; ")
}

// advised adds what the operator can do about damage, or about an error of the disk.
func advised(err error) error {
	switch {
	case errors.Is(err, ErrCorrupt) && !errors.As(err, &damageReport{}):
		return damageReport{err, "; restore the directory from a backup, or see what `zabkeeper data repair` can save"}
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("%w; make room on the disk or raise its limits, and start again (delete no log or snapshot by hand)", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; give the data directories and their files to the server's user, as with chown -R", err)
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; allow writing there (under systemd, in ReadWritePaths), or see the kernel's log for a disk that has failed", err)
	case errors.Is(err, syscall.EIO):
		return fmt.Errorf("%w; see the kernel's log, mend or replace the disk, and start again", err)
	}
	return err
}
