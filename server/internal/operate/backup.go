package operate

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/admin"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file sends backups, and keeps the time of the last scheduled one for the metrics.

const (
	askRecordBackup = "record_backup"
	// backupRecord, in dataDir, holds that time in seconds since 1970. Without it there is only no metric.
	backupRecord = "zabkeeper.last-backup"
	// maxDownloads bounds the backups that are being sent to others than administrators. Each holds a snapshot's room on the
	// disk for as long as its caller likes, and on an open tree anyone may ask.
	maxDownloads = 2
)

// coded gives a refusal of the admin port's code the kind that it has on a control connection.
func coded(err error) error {
	code, known := map[int]control.Code{
		http.StatusForbidden: control.NoAuth, http.StatusTooManyRequests: control.TooSoon, http.StatusMisdirectedRequest: control.TryAnother,
	}[admin.HTTPStatus(err)]
	if !known {
		return err
	}
	return control.Errorf(code, "%v", err)
}

func (s *Service) backup(ctx context.Context, call *Call, _ struct{}) (control.Snapshot, error) {
	if status := s.Status(); status.Mode == "" && status.Role() != "leader" { // With leaderServes=no a leader has no mode.
		return control.Snapshot{}, control.Errorf(control.TryAnother, "server %d is in no quorum, so its tree may be out of date", s.Config.ID)
	}
	if !call.Caller.Administers() {
		defer s.Upkeep.downloads.Add(-1)
		if s.Upkeep.downloads.Add(1) > maxDownloads {
			return control.Snapshot{}, control.Errorf(control.TooSoon, "%d backups are being sent already", maxDownloads)
		}
	}
	snapshot, err := s.OpenSnapshot(ctx, call.Caller, call.From, false)
	if err != nil {
		return control.Snapshot{}, coded(err)
	}
	defer snapshot.File.Close()
	_, err = io.CopyBuffer(call.Data, io.NewSectionReader(snapshot.File, 0, snapshot.Size), make([]byte, dataChunk))
	return control.Snapshot{Server: int64(s.Config.ID), Zxid: snapshot.Zxid.String(), Bytes: snapshot.Size}, err
}

// recordBackup needs the rights of a backup, or a stranger could silence the alert. It tells every member, so that the record
// outlasts the loss of the one that gave the backup.
func (s *Service) recordBackup(ctx context.Context, call *Call, record control.BackupRecord) (done control.BackupRecorded, err error) {
	if err = coded(s.MayBackUp(call.Caller)); err == nil {
		var told []answer[struct{}]
		if told, done.Unseen = askAll(ctx, s, askRecordBackup, s.ownRecordBackup, record); len(told) == 0 {
			err = errors.New("no member has recorded it: server " + strconv.FormatInt(done.Unseen[0].ID, 10) + " " + done.Unseen[0].Reason)
		}
	}
	s.audit(call, audit.Event{Operation: map[bool]string{false: "backupStored", true: "backupsForgotten"}[record.Forget]}, err)
	return done, err
}

func (s *Service) backupRecordPath() string {
	return filepath.Join(s.Config.Storage.DataDir, backupRecord)
}

func (s *Service) ownRecordBackup(_ context.Context, _ *Call, record control.BackupRecord) (none struct{}, err error) {
	s.Upkeep.recording.Lock()
	defer s.Upkeep.recording.Unlock()
	path, now := s.backupRecordPath(), time.Now().Unix()
	if record.Forget {
		s.Stats.LastBackup.Store(0)
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return none, err
		}
		return none, nil
	}
	s.Stats.LastBackup.Store(now)
	return none, vfs.Replacement{Path: path, Temp: path + ".tmp"}.WriteBytes(vfs.OS(), []byte(strconv.FormatInt(now, 10)+"\n"))
}

// LoadBackupRecord gives the metrics the time that an earlier run has recorded, if there is one.
func (s *Service) LoadBackupRecord() {
	text, _ := os.ReadFile(s.backupRecordPath())
	if at, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
		s.Stats.LastBackup.Store(at)
	}
}
