// Package disk runs the store for a replica. It queues what the replica asks for, and
// makes all appends that are waiting durable with one sync (group commit). It starts no
// goroutine itself.
package disk

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// A Host runs a Disk.
type Host interface {
	// Wake arranges for Work to be called soon. It must not wait.
	Wake()
	// Go runs a long job beside Work.
	Go(func())
	// Report arranges for event to be called on the goroutine that owns the Node.
	Report(event func(*zab.Node))
	// ReportAndRun is Report for a caller that holds no lock, and can spare the time to run the event itself.
	ReportAndRun(event func(*zab.Node))
	// Now reads a monotonic clock.
	Now() time.Duration
	// Sleep pauses a job that Go has started.
	Sleep(time.Duration)
	// Collect frees the memory of a state that has been dropped, before another is loaded.
	Collect()
}

// Memberships stores what a reconfig changes. Both methods are durable.
type Memberships interface {
	StoreProposed(*quorum.Membership) error
	Activate(*quorum.Membership) error
}

// Options are the settings of a Disk.
type Options struct {
	State        replicated.Options
	HistoryBytes int         // how many bytes of applied txns to keep for learners
	Memberships  Memberships // nil on a standalone server
	Heals        bool        // whether there are other voters, which can replace a damaged history
	FsyncWarning time.Duration
	Log          zerolog.Logger
	Stats        *metrics.Stats
}

// A Disk is a replica.Disk.
type Disk struct {
	store     *store.Store
	options   Options
	host      Host
	cancelled atomic.Bool
	busySince atomic.Int64 // when Work began, by the host's clock; 0 while it is not running
	synced    atomic.Int64 // how many txns have been synced

	// quarantines counts the calls of Quarantine. A snapshot that was begun before such a
	// call belongs to the history that was given up, and must not be published.
	quarantines atomic.Int64

	mu     sync.Mutex
	queued []job

	// Only Work uses these fields.
	spare    []job
	batch    []store.Txn
	unsynced int           // how many txns have been written since the last sync
	writing  time.Duration // how long that has taken
	slow     slowSyncs
}

// fewJobs is a lone txn and its ticket.
const fewJobs = 2

// A job is a txn to append, a ticket to answer after a sync, or any other work. One field
// is set.
type job struct {
	txn    store.Txn
	ticket zab.Ticket
	do     func() error
}

// New returns a Disk. Load comes before any other call.
func New(s *store.Store, o Options, host Host) *Disk { return &Disk{store: s, options: o, host: host} }

func (d *Disk) queue(j job) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queued = append(d.queued, j)
}

func (d *Disk) do(work func() error) {
	d.queue(job{do: work})
	d.host.Wake()
}

// Append implements replica.Disk.
func (d *Disk) Append(t zab.Txn) { d.queue(job{txn: store.Txn(t)}) }

// Sync implements replica.Disk.
func (d *Disk) Sync(ticket zab.Ticket) {
	d.queue(job{ticket: ticket})
	d.host.Wake()
}

// SetAcceptedEpoch implements replica.Disk.
func (d *Disk) SetAcceptedEpoch(epoch int64) {
	d.do(func() error { return d.store.SetAcceptedEpoch(epoch) })
}

// SetCurrentEpoch implements replica.Disk.
func (d *Disk) SetCurrentEpoch(epoch int64) {
	d.do(func() error { return d.store.SetCurrentEpoch(epoch) })
}

// SetProposed implements replica.Disk.
func (d *Disk) SetProposed(m *quorum.Membership) {
	d.do(func() error { return d.options.Memberships.StoreProposed(m) })
}

// SetActive implements replica.Disk.
func (d *Disk) SetActive(m *quorum.Membership) {
	d.do(func() error { return d.options.Memberships.Activate(m) })
}

// Purge deletes old files. Any goroutine may call it.
func (d *Disk) Purge(retain int) {
	d.do(func() error {
		if err := d.store.Purge(retain); err != nil {
			d.options.Log.Error().Err(err).Msg("cannot purge old files") // No data is at risk.
		}
		return nil
	})
}

// BusyFor returns how long the current call of Work has lasted, or 0 if there is none.
// Any goroutine may call it.
func (d *Disk) BusyFor() time.Duration {
	since := time.Duration(d.busySince.Load())
	if since == 0 {
		return 0
	}
	return d.host.Now() - since
}

// Work does all that is queued. After an error the server must stop: what a
// failed sync left on disk cannot be known, so it is never tried again.
func (d *Disk) Work() error {
	d.mu.Lock()
	jobs := d.queued
	d.queued = d.spare[:0]
	d.mu.Unlock()
	d.busySince.Store(int64(d.host.Now()))
	defer d.busySince.Store(0)

	var ticket zab.Ticket
	for _, j := range jobs {
		switch {
		case j.do != nil:
			if err := d.runAlone(j.do); err != nil {
				return err
			}
		case j.ticket != 0:
			ticket = j.ticket
		default:
			d.batch = append(d.batch, j.txn)
		}
	}
	clear(jobs)
	d.spare = jobs
	if err := d.write(); err != nil || ticket == 0 {
		return err
	}
	if err := d.sync(); err != nil {
		return err
	}
	d.busySince.Store(0)
	if durable := func(n *zab.Node) { n.Durable(ticket) }; len(jobs) <= fewJobs {
		d.host.ReportAndRun(durable)
	} else {
		d.host.Report(durable) // Under load the next sync must not wait.
	}
	return nil
}

// runAlone runs a job once the appends before it are durable.
func (d *Disk) runAlone(job func() error) error {
	if err := d.write(); err != nil {
		return err
	}
	if err := d.sync(); err != nil {
		return err
	}
	return job()
}

func (d *Disk) write() error {
	if len(d.batch) == 0 {
		return nil
	}
	start := d.host.Now()
	err := d.store.Append(d.batch)
	d.writing += d.host.Now() - start
	d.unsynced += len(d.batch)
	clear(d.batch)
	d.batch = d.batch[:0]
	return err
}

func (d *Disk) sync() error {
	if d.unsynced == 0 {
		return nil
	}
	start := d.host.Now()
	err := d.store.Sync()
	took := d.host.Now() - start
	d.synced.Add(int64(d.unsynced))
	d.options.Stats.Synced(took, d.unsynced)
	// A write syncs too when it begins a new log, and waits if the kernel has too much to write back.
	d.noteSync(metrics.Sync{Took: d.writing + took, Ended: start + took})
	d.unsynced, d.writing = 0, 0
	if took > d.options.FsyncWarning {
		d.options.Stats.SlowFsyncs.Add(1)
	}
	return err
}
