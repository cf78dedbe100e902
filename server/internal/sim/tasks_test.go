package sim

import (
	"errors"
	"iter"
	"slices"
	"syscall"
	"time"

	"github.com/zabkeeper/zabkeeper/zab"
)

var errCrashed = errors.New("the process is gone")

// A task stands for a goroutine of the real server that makes file calls. Here it is a coroutine
// that yields before each call that changes the disk, so other events can run in between.
type task struct {
	yield func(struct{}) bool
	stop  func()
}

// spawn runs job as a task. If the job fails because a sync has failed, the process is restarted.
// Any other error fails the run.
func (p *process) spawn(job func() error) {
	w, t := p.world, &task{}
	var next func() (struct{}, bool)
	next, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		switch err := job(); {
		case err == nil || p.halted:
		case errors.Is(err, syscall.EIO):
			// The real server exits and is restarted. The machine stays up and keeps its page cache.
			w.reach("failed sync")
			w.after(w.upTo(w.maxDelay), func() { w.restartIfRunning(p) })
		default:
			w.failf("%v stops: %v", p, err)
		}
	})
	p.tasks = append(p.tasks, t)
	var resume func()
	resume = func() {
		switch {
		case p.halted:
		case p.paused || p.diskStalled:
			w.after(tick/4, resume)
		default:
			p.current = t
			_, more := next()
			if more {
				w.after(w.upTo(w.maxDiskTime), resume)
			} else {
				p.tasks = slices.DeleteFunc(p.tasks, func(other *task) bool { return other == t })
			}
		}
	}
	w.after(w.upTo(100*time.Microsecond), resume)
}

// beforeFileCall is the hook of the simulated disks. It suspends the present task, and then decides
// whether the call fails.
func (p *process) beforeFileCall(op, path string) error {
	switch op {
	case "create", "rename", "remove", "syncdir", "write", "truncate", "sync":
		if p.onFileCall != nil && !p.halted {
			p.onFileCall(op, path)
		}
		p.current.yield(struct{}{})
	}
	if p.halted {
		return errCrashed
	}
	if op == "sync" && p.failSyncs > 0 {
		p.failSyncs--
		if p.failSyncs == 0 {
			p.world.tracef("%v fails to sync %s", p, path)
			return syscall.EIO
		}
	}
	return nil
}

// The methods below make a process a disk.Host.

func (p *process) Wake() {
	p.wantsToWork = true
	if p.working || p.halted {
		return
	}
	p.working = true
	p.spawn(func() error {
		for p.wantsToWork && !p.halted {
			p.wantsToWork = false
			promised := p.beginWork()
			if err := p.disk.Work(); err != nil {
				return err
			}
			if !p.halted {
				p.endWork(promised)
			}
		}
		p.working = false
		return nil
	})
}

func (p *process) Go(job func()) {
	p.spawn(func() error {
		job()
		return nil
	})
}

func (p *process) Report(event func(*zab.Node)) { p.post(func() { event(p.replica.Node()) }) }

func (p *process) ReportAndRun(event func(*zab.Node)) { p.Report(event) }

func (p *process) Now() time.Duration { return p.clock.at(p.world.now) }

// Sleep returns at once, because a task is already delayed at random before its file calls.
func (*process) Sleep(time.Duration) {}

func (*process) Collect() {}
