package wire

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// Stat is a node's metadata.
type Stat struct {
	Czxid, Mzxid, Ctime, Mtime  int64
	Version, Cversion, Aversion int32
	EphemeralOwner              int64
	DataLength, NumChildren     int32
	Pzxid                       int64
}

// Reply is a reply, a watch event or an item of a multi. Its Op or Event says
// which of the fields after Err were sent.
type Reply struct {
	Op    Op
	Event EventType
	Xid   int32
	Zxid  int64
	Err   Code

	Path   string
	Data   []byte
	Stat   *Stat
	ACL    []ACL
	Names  []string
	IDs    []ID
	Number int32
	Items  []Reply
	Stats  []Stat   // of the children in Names
	Values [][]byte // their data
}

// Refused reports whether the request failed, or any item of it.
func (r Reply) Refused() bool { return r.Err != OK || slices.ContainsFunc(r.Items, Reply.Refused) }

// part is one piece of a reply's body.
type part int

const (
	partPath part = iota
	partData
	partStat
	partACL
	partNames
	partIDs
	partNumber
	partItems
	partStats
	partValues
)

// bodies gives the layout of a successful reply's body, for each opcode whose reply has a body.
var bodies = map[Op][]part{
	OpCreate:               {partPath},
	OpCreateIfNotExists:    {partPath},
	OpCreate2:              {partPath, partStat},
	OpCreateContainer:      {partPath, partStat},
	OpCreateTTL:            {partPath, partStat},
	OpExists:               {partStat},
	OpGetData:              {partData, partStat},
	OpSetData:              {partStat},
	OpGetACL:               {partACL, partStat},
	OpSetACL:               {partStat},
	OpGetChildren:          {partNames},
	OpGetChildren2:         {partNames, partStat},
	OpSync:                 {partPath},
	OpMulti:                {partItems},
	OpMultiRead:            {partItems},
	OpReconfig:             {partData, partStat},
	OpSASL:                 {partData},
	OpGetEphemerals:        {partNames},
	OpGetAllChildrenNumber: {partNumber},
	OpAddWatch:             {partNumber},
	OpWhoAmI:               {partIDs},
	OpFilteredList:         {partNames, partStat},
	OpListWithStatAndData:  {partNames, partStat, partStats, partValues},
	OpListRecursive:        {partNames},
}

const stateConnected = 3

// Decode decodes the payload of a frame, which is a watch event or the reply to op. Like the
// strictest clients, it refuses trailing bytes and a null vector.
func Decode(op Op, payload []byte) (Reply, error) {
	d := decoder{rest: payload}
	r := Reply{Xid: d.int(), Zxid: d.long(), Err: Code(d.int())}
	if r.Xid == XidEvent {
		r.Event = EventType(d.int())
		if state := d.int(); state != stateConnected || r.Event == 0 || r.Err != OK {
			d.fail("event of type %d in state %d with result %v", r.Event, state, r.Err)
		}
		r.Path = d.string()
	} else {
		r.Op = op
		if r.Err == OK || op == OpSASL && len(d.rest) > 0 { // A failed SASL exchange has a token too.
			d.body(&r)
		}
	}
	if err := d.end(); err != nil {
		return r, fmt.Errorf("reply to %v, %.200x: %w", op, payload, err)
	}
	return r, nil
}

func (r Reply) String() string {
	if r.Event != 0 {
		return fmt.Sprintf("event %v %s zxid=%#x", r.Event, show(r.Path), r.Zxid)
	}
	return fmt.Sprintf("%s xid=%d zxid=%#x", r.outcome(), r.Xid, r.Zxid)
}

func (r Reply) outcome() string {
	shown := []string{r.Op.String(), r.Err.String()}
	if r.Err != OK {
		return strings.Join(shown, " ")
	}
	for _, p := range bodies[r.Op] {
		switch p {
		case partPath:
			shown = append(shown, show(r.Path))
		case partData:
			shown = append(shown, show(r.Data))
		case partStat:
			shown = append(shown, r.Stat.String())
		case partACL:
			shown = append(shown, show(r.ACL))
		case partNames:
			shown = append(shown, show(r.Names))
		case partIDs:
			shown = append(shown, showList(r.IDs))
		case partNumber:
			shown = append(shown, show(r.Number))
		case partStats:
			shown = append(shown, showList(r.Stats))
		case partValues:
			shown = append(shown, showList(r.Values))
		case partItems:
			for _, item := range r.Items {
				shown = append(shown, "["+item.outcome()+"]")
			}
		}
	}
	return strings.Join(shown, " ")
}

func (s *Stat) String() string {
	return fmt.Sprintf("{czxid=%#x mzxid=%#x pzxid=%#x ctime=%d mtime=%d v=%d cv=%d av=%d owner=%#x len=%d children=%d}",
		s.Czxid, s.Mzxid, s.Pzxid, s.Ctime, s.Mtime, s.Version, s.Cversion, s.Aversion,
		s.EphemeralOwner, s.DataLength, s.NumChildren)
}

// A decoder remembers its first error, and returns zero values from then on.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
	d.rest = nil
}

func (d *decoder) end() error {
	if len(d.rest) > 0 {
		d.fail("%d bytes too many", len(d.rest))
	}
	return d.err
}

func (d *decoder) take(n int) []byte {
	if n < 0 || n > len(d.rest) {
		d.fail("%d bytes wanted, %d left", n, len(d.rest))
		return make([]byte, 8)
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) int() int32 { return int32(binary.BigEndian.Uint32(d.take(4))) }

func (d *decoder) long() int64 { return int64(binary.BigEndian.Uint64(d.take(8))) }

func (d *decoder) bool() bool { return d.take(1)[0] != 0 }

func (d *decoder) buffer() []byte {
	n := d.int()
	if n == -1 {
		return nil
	}
	return append([]byte{}, d.take(int(n))...)
}

func (d *decoder) string() string {
	b := d.buffer()
	if b == nil {
		return Null
	}
	return string(b)
}

func (d *decoder) id() ID { return ID{d.string(), d.string()} }

func (d *decoder) acl() ACL { return ACL{d.int(), d.id()} }

func (d *decoder) stat() Stat {
	return Stat{d.long(), d.long(), d.long(), d.long(), d.int(), d.int(), d.int(), d.long(), d.int(), d.int(), d.long()}
}

func vector[T any](d *decoder, item func() T) []T {
	n := d.int()
	if n < 0 {
		d.fail("vector of length %d", n)
	}
	list := []T{}
	for ; n > 0 && d.err == nil; n-- {
		list = append(list, item())
	}
	return list
}

func (d *decoder) body(r *Reply) {
	for _, p := range bodies[r.Op] {
		switch p {
		case partPath:
			r.Path = d.string()
		case partData:
			r.Data = d.buffer()
		case partStat:
			r.Stat = new(d.stat())
		case partStats:
			r.Stats = vector(d, d.stat)
		case partValues:
			r.Values = vector(d, d.buffer)
		case partACL:
			r.ACL = vector(d, d.acl)
		case partNames:
			r.Names = vector(d, d.string)
		case partIDs:
			r.IDs = vector(d, d.id)
		case partNumber:
			r.Number = d.int()
		case partItems:
			r.Items = d.items()
		}
	}
}

func (d *decoder) items() []Reply {
	var items []Reply
	for d.err == nil {
		op, done, code := Op(d.int()), d.bool(), Code(d.int())
		if done {
			if op != OpError || code != -1 {
				d.fail("end item of type %d with result %d", op, code)
			}
			break
		}
		item := Reply{Op: op, Err: code}
		if op == OpError {
			if again := Code(d.int()); again != code {
				d.fail("item with the results %v and %v", code, again)
			}
		} else if code == OK { // In Keeper's form, a read that has failed keeps its opcode and has no body.
			d.body(&item)
		}
		items = append(items, item)
	}
	return items
}
