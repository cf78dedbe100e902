package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/backup"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// This file has the backups that run on a schedule.

// keptBackup describes a run of backup --keep.
type keptBackup struct {
	backedUp
	backup.Rotated
	Recorded bool             `json:"recorded"` // Members have been told, for their metrics.
	Unseen   []control.Unseen `json:"unseen"`
}

func (j *backupJob) takeAndRotate(ctx context.Context) error {
	var kept keptBackup
	taken, rotated, notDeleted := backup.Keep(j.to, j.keep, time.Now, func(r backup.Request) (_ *backup.Taken, err error) {
		kept.backedUp, err = j.take(ctx, r)
		return kept.Taken, err
	})
	if taken == nil {
		return notDeleted
	}
	var notRecorded error
	told := control.BackupRecorded{Unseen: []control.Unseen{}}
	if kept.member != nil {
		notRecorded = (&client.Control{Target: *kept.member}).Call(ctx, control.RecordBackup, control.BackupRecord{}, &told)
	}
	if err := errors.Join(notDeleted, notRecorded); err != nil {
		return fmt.Errorf("%s is stored, but then: %w", taken.File, err)
	}
	kept.Rotated, kept.Recorded, kept.Unseen = rotated, kept.member != nil, told.Unseen
	return report(j.cmd, kept, func(w io.Writer) {
		kept.print(w, taken.File)
		for _, path := range kept.Deleted {
			fmt.Fprintf(w, "Deleted %s.\n", path)
		}
		for _, path := range kept.Ahead {
			fmt.Fprintf(w, "Kept %s, which has a later zxid: this member lags, or the ensemble has lost data.\n", path)
		}
		printUnseen(w, kept.Unseen)
		if !kept.Recorded {
			fmt.Fprintln(w, "A backup through the admin port does not count for the alert on the backups' age.")
		}
	})
}

func (j *backupJob) showWhatWouldGo() error {
	rotated, err := backup.WouldKeep(j.to, j.keep)
	if err != nil {
		return err
	}
	return report(j.cmd, map[string]any{"dry_run": true, "deleted": rotated.Deleted}, func(w io.Writer) {
		fmt.Fprintf(w, "Would write a backup into %s.\n", j.to)
		for _, path := range rotated.Deleted {
			fmt.Fprintf(w, "Would delete %s.\n", path)
		}
	})
}

func (j *backupJob) forgetSchedule(ctx context.Context) error {
	c := client.Control{Target: *j.sources[0].Member}
	for _, other := range j.sources[1:] {
		c.Servers = append(c.Servers, other.Member.Servers...)
	}
	var told control.BackupRecorded
	if err := c.Call(ctx, control.RecordBackup, control.BackupRecord{Forget: true}, &told); err != nil {
		return err
	}
	err := report(j.cmd, told, func(w io.Writer) {
		fmt.Fprintln(w, "The members expect no more backups.")
		printUnseen(w, told.Unseen)
	})
	return errors.Join(err, notReached(1, told.Unseen))
}
