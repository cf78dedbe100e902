package admin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A limiter runs one job at a time. It refuses a job until an interval has passed since the start of
// the last job that succeeded.
type limiter struct {
	mu   sync.Mutex
	last time.Time
}

var (
	errTooSoon       = refuse(http.StatusTooManyRequests, "another is running, or ran too recently for admin.rateLimiterIntervalInMS")
	errMayNotCopy    = lacks("the read permission on every znode, and the admin permission wherever an ACL has a digest")
	errMayNotReplace = lacks("every permission on every znode")
)

func (l *limiter) run(interval time.Duration, job func() error) error {
	if !l.mu.TryLock() {
		return errTooSoon
	}
	defer l.mu.Unlock()
	start := time.Now()
	if start.Sub(l.last) < interval {
		return errTooSoon
	}
	if err := job(); err != nil {
		return err
	}
	l.last = start
	return nil
}

// A Snapshot is open for reading. Its taker must close the File.
type Snapshot struct {
	File vfs.File
	Zxid proto.Zxid
	Size int64
}

var errSnapshotsOff = refuse(http.StatusServiceUnavailable, "admin.snapshot.enabled is false")

// MayBackUp returns the refusal that OpenSnapshot would give the caller now, if any.
func (r *Reporter) MayBackUp(caller *inspect.Caller) error {
	switch {
	case !caller.OwnsRoot():
		return lacks("every permission on /")
	case !r.Config.Admin.Snapshot:
		return errSnapshotsOff
	case !r.underListingLock(func() bool { return caller.CopiesAll(r.Replica.Inspector().ACLs()) }):
		return errMayNotCopy
	}
	return nil
}

// OpenSnapshot takes a snapshot for a caller on the admin port or on a control connection, within the caller's rights and the
// rate limit. With keep, it stays among the server's own.
func (r *Reporter) OpenSnapshot(ctx context.Context, caller *inspect.Caller, from netip.Addr, keep bool) (s Snapshot, err error) {
	defer func() { r.AuditCall(audit.Event{Operation: "snapshot"}, caller, from, err) }()
	if err := r.MayBackUp(caller); err != nil { // So a caller that will be refused takes no turn from one that will not.
		return s, err
	}
	allowed := func(acls datatree.ACLs) error {
		// A snapshot that is only kept needs the same rights. It counts towards snapRetainCount, so a
		// stranger could otherwise have the next purge delete the history.
		if !caller.CopiesAll(acls) {
			return errMayNotCopy
		}
		return nil
	}
	// Apache's Commands.SnapshotCommand reads this interval as microseconds, despite the setting's
	// name. Existing backup jobs rely on that.
	err = r.snapshots.run(r.Config.Admin.RateLimit/1000, func() (err error) {
		if s.File, s.Zxid, err = r.Server.Snapshot(ctx, keep, allowed); err != nil {
			return err
		}
		if s.Size, err = s.File.Size(); err != nil {
			return errors.Join(err, s.File.Close())
		}
		return nil
	})
	if err != nil {
		return Snapshot{}, r.failed("snapshot", from, err, &r.Stats.SnapshotsLimited, &r.Stats.SnapshotErrors)
	}
	return s, nil
}

func (c *call) snapshot() (object, error) {
	streaming := true
	switch text := strings.ToLower(c.req.URL.Query().Get("streaming")); {
	case !c.Config.Admin.Snapshot:
		return nil, errSnapshotsOff
	case text == "false":
		streaming = false
	case text != "true" && text != "":
		return nil, refuse(http.StatusBadRequest, "streaming must be true or false")
	}
	s, err := c.OpenSnapshot(c.req.Context(), c.caller, c.from(), !streaming)
	if err != nil {
		return nil, err
	}
	defer s.File.Close()
	header, length := c.w.Header(), strconv.FormatInt(s.Size, 10)
	header["last_zxid"], header["snapshot_size"] = []string{s.Zxid.String()}, []string{length} // Header.Set would capitalize these names.
	if !streaming {
		return nil, nil
	}
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Length", length) // The length lets the client detect a stream that was cut short.
	_, _ = io.Copy(c.stream(), io.NewSectionReader(s.File, 0, s.Size))
	return nil, errAnswered
}

func (c *call) restore() (fields object, err error) {
	defer func() { c.AuditCall(audit.Event{Operation: "restore"}, c.caller, c.from(), err) }()
	switch {
	case !c.Config.Admin.Restore:
		return nil, refuse(http.StatusServiceUnavailable, "admin.restore.enabled is false")
	case c.status.Ensemble:
		return nil, refuse(http.StatusConflict,
			"restoring one member would make it differ from the others; stop them all and use `zabkeeper restore`")
	case !c.underListingLock(c.caller.ChangesAll): // Checking now spares a useless upload. The right is checked again when the tree is replaced.
		return nil, errMayNotReplace
	}
	start := time.Now()
	err = c.restores.run(c.Config.Admin.RateLimit, func() error {
		taken, now, err := c.Server.Restore(c.stream(), c.caller.Restore(int(c.Config.Client.MaxBuffer)))
		if errors.Is(err, inspect.ErrNoAuth) {
			return errMayNotReplace
		}
		if err == nil {
			fields = object{"last_zxid": taken, "restored_zxid": now}
			c.Stats.RestoreTime.AddTime(time.Since(start), 1)
			c.Log.Warn().Stringer("client", c.from()).Stringer("backup", taken).Stringer("zxid", now).Msg("restored a backup")
		}
		return err
	})
	if err != nil {
		return nil, c.failed("restore", c.from(), err, &c.Stats.RestoresLimited, &c.Stats.RestoreErrors)
	}
	return fields, nil
}

func (r *Reporter) failed(what string, from netip.Addr, err error, limited, failures *atomic.Int64) error {
	if errors.Is(err, errTooSoon) {
		limited.Add(1)
	}
	if _, refused := errors.AsType[refusal](err); refused {
		return err
	}
	failures.Add(1)
	r.Log.Warn().Stringer("client", from).Err(err).Msg("a " + what + " has failed")
	return refusal{err, http.StatusInternalServerError}
}
