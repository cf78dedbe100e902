// Package proto holds the records of ZooKeeper's client protocol.
package proto

import "strconv"

// A Zxid names a transaction: the epoch of its leader in the upper half, and a
// counter in the lower.
type Zxid int64

// NewZxid joins an epoch and a counter.
func NewZxid(epoch int64, counter uint32) Zxid { return Zxid(epoch<<32 | int64(counter)) }

// Epoch returns the upper half.
func (z Zxid) Epoch() int64 { return int64(z >> 32) }

// Counter returns the lower half.
func (z Zxid) Counter() uint32 { return uint32(z) }

// Follows reports whether z can come directly after previous in a history:
// it is the next number, or the first of a later epoch.
func (z Zxid) Follows(previous Zxid) bool {
	return z == previous+1 || z.Epoch() > previous.Epoch() && z.Counter() == 1
}

func (z Zxid) String() string { return hex(int64(z)) }

// A SessionID names a session. Its top byte is the server that created it.
type SessionID int64

func (s SessionID) String() string { return hex(int64(s)) }

func hex(v int64) string { return "0x" + strconv.FormatUint(uint64(v), 16) }
