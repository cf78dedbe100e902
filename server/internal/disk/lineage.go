package disk

import "github.com/zabkeeper/zabkeeper/jute/peer"

// This file stores whose history the files are, and whether it can be trusted.

// SetIdentity implements replica.Disk.
func (d *Disk) SetIdentity(i peer.Identity) { d.do(func() error { return d.store.SetIdentity(i) }) }

// MarkDamaged implements replica.Disk.
func (d *Disk) MarkDamaged(cause string) { d.do(func() error { return d.store.MarkDamaged(cause) }) }

// Quarantine implements replica.Disk.
func (d *Disk) Quarantine(cause string) {
	d.quarantines.Add(1)
	d.do(func() error { return d.store.GiveUp(cause) })
}

// Healed implements replica.Disk.
func (d *Disk) Healed() { d.do(d.store.Healed) }
