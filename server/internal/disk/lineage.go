package disk

import "github.com/zabkeeper/zabkeeper/jute/peer"

// This file stores whose history the files are, and whether it can be trusted.

// SetIdentity implements zab.Disk.
func (d *Disk) SetIdentity(i peer.Identity) { d.do(func() error { return d.store.SetIdentity(i) }) }

// MarkDamaged implements zab.Disk.
func (d *Disk) MarkDamaged(cause string) { d.do(func() error { return d.store.MarkDamaged(cause) }) }

// SetAside implements zab.Disk.
func (d *Disk) SetAside(cause string) {
	d.setAsides.Add(1)
	d.do(func() error { return d.store.GiveUp(cause) })
}

// Healed implements zab.Disk.
func (d *Disk) Healed() { d.do(d.store.Healed) }
