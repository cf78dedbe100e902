package harness

import "sync"

// A Disk lets a test hang the syncs of a server's process, as a device that stops answering does. Its reads and writes
// go on, as they would in the page cache.
type Disk struct{ hung sync.RWMutex }

// Hang makes each fsync and fdatasync from now on wait for Resume.
func (d *Disk) Hang() { d.hung.Lock() }

// Resume ends a Hang.
func (d *Disk) Resume() { d.hung.Unlock() }

// wait returns once a sync may go on.
func (d *Disk) wait() {
	d.hung.RLock()
	defer d.hung.RUnlock()
}
