package main

import (
	"bytes"
	"encoding/binary"
	"path"
	"strconv"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A replicatedTable is one table of a clickHouseTree, and makes the requests that ClickHouse sends for it. They follow a
// recording of ClickHouse 26.11 with two replicas, except that lists are filteredLists, as in 26.1. The tree's third
// replica is idle.
type replicatedTable struct {
	tree   clickHouseTree
	number int
	root   string
	// extended says whether the server has Keeper's extensions.
	extended bool

	oldest  int      // the number of the oldest insert that still has its znodes
	entries []string // the paths of the log's entries, from that insert on

	log, blocks nameSet
	parts       [2]nameSet
}

// The places in insert of the znodes that the work creates and removes. The second replica's part follows the first's.
const (
	logEntryAt = iota
	blockAt
	partAt
)

var (
	entryValue = bytes.Repeat([]byte{'e'}, insert[logEntryAt].valueSize)
	hostValue  = bytes.Repeat([]byte{'h'}, 83)
	timeValue  = []byte("1798731836")
)

func newReplicatedTable(tree clickHouseTree, number, inserts int, extended bool) *replicatedTable {
	t := &replicatedTable{tree: tree, number: number, extended: extended}
	t.root = string(tree.appendPath(nil, tree.tables+number)[4:])
	for i := range inserts {
		entry, _ := t.znode(i, logEntryAt)
		t.entries = append(t.entries, entry)
		t.log.add(path.Base(entry))
		for place, set := range []*nameSet{&t.blocks, &t.parts[0], &t.parts[1]} {
			name, _ := t.znode(i, blockAt+place)
			set.add(path.Base(name))
		}
	}
	return t
}

// znode returns one of the znodes of insert number i.
func (t *replicatedTable) znode(i, place int) (path string, value []byte) {
	znode := (len(skeleton)+i*len(insert)+place)*t.tree.tables + t.number
	return string(t.tree.appendPath(nil, znode)[4:]), t.tree.appendValue(nil, znode)[4:]
}

func (t *replicatedTable) replica(n int) string {
	return t.root + "/replicas" + replica + strconv.Itoa(n)
}

// prepare returns the requests for the znodes that the work needs beyond the tree's.
func (t *replicatedTable) prepare() (reqs []wire.Request) {
	create := func(path string, value []byte) { reqs = append(reqs, wire.Create(path, value, wire.Persistent)) }
	for _, name := range []string{"/block_numbers", "/block_numbers/all", "/mutations", "/session"} {
		create(t.root+name, nil)
	}
	for n := range t.parts {
		for _, name := range []string{"/queue", "/is_active", "/min_unprocessed_insert_time", "/max_processed_insert_time"} {
			create(t.replica(n)+name, nil)
		}
		create(t.replica(n)+"/host", hostValue)
		reqs = append(reqs, wire.SetData(t.replica(n)+"/log_pointer", t.pointer()))
	}
	return reqs
}

// pointer is the value of a replica's log_pointer when it has seen all entries.
func (t *replicatedTable) pointer() []byte {
	return strconv.AppendInt(nil, int64(t.oldest+len(t.entries)), 10)
}

// checkSession is the last item of most of ClickHouse's multis.
func (t *replicatedTable) checkSession() wire.Request {
	return wire.Req(wire.OpCheck, t.root+"/session", 0)
}

func (t *replicatedTable) list(path string, watch bool, want nameSet) call {
	if t.extended {
		return call{wire.FilteredList(path, watch, wire.AllChildren).Frame(0), want.listedIn}
	}
	return call{wire.GetChildren(path, watch).Frame(0), want.listedIn}
}

func existing(path string, size int) call {
	return decoded(wire.Exists(path, false), func(r wire.Reply) bool { return int(r.Stat.DataLength) == size })
}

// batched is a batch of one read, which is a multiRead only with the extensions.
func (t *replicatedTable) batched(read wire.Request, value []byte) call {
	check := func(r wire.Reply) bool {
		return r.Op == read.Op && int(r.Stat.DataLength) == len(value) && (r.Op == wire.OpExists || bytes.Equal(r.Data, value))
	}
	if t.extended {
		return decoded(wire.MultiRead(read), func(r wire.Reply) bool { return len(r.Items) == 1 && check(r.Items[0]) })
	}
	return decoded(read, check)
}

// insert makes the calls for one insert, its replication, and the removal of the oldest insert's znodes. Each is made
// only when the one before has been answered. ClickHouse waits in the same way.
func (t *replicatedTable) insert(yield func(call) bool) {
	running := true
	send := func(c call) { running = running && yield(c) }
	number, pointer := t.oldest+len(t.entries), t.pointer()
	block, blockValue := t.znode(number, blockAt)
	source, checksums := t.znode(number, partAt)

	var lock, entry string
	send(existing(t.root+"/block_numbers/all", 0))
	takeNumber := wire.Create(t.root+"/block_numbers/all/block-", []byte("creator"), wire.EphemeralSequential)
	if t.extended {
		send(multi(&lock, 1, wire.CheckNotExists(block, -1), takeNumber))
	} else {
		send(multi(&lock, 2, wire.Create(block, []byte{}, wire.Persistent), wire.Delete(block), takeNumber))
	}
	send(multi(&entry, 0, wire.Create(t.root+"/log/log-", entryValue, wire.Sequential), wire.Delete(lock),
		wire.Create(block, blockValue, wire.Persistent), wire.Create(source, checksums, wire.Persistent), t.checkSession()))
	t.entries = append(t.entries, entry)
	t.log.add(path.Base(entry))
	t.blocks.add(path.Base(block))
	t.parts[0].add(path.Base(source))

	for n := range t.parts {
		own := t.replica(n)
		var task string
		send(getting(own+"/log_pointer", pointer))
		send(getting(t.root+"/log", nil))
		send(t.list(t.root+"/log", true, t.log))
		send(t.list(t.root+"/mutations", false, nameSet{}))
		send(t.batched(wire.GetData(entry, false), entryValue))
		send(multi(&task, 0, wire.Create(own+"/queue/queue-", entryValue, wire.Sequential), wire.SetData(own+"/log_pointer", t.pointer()),
			wire.SetData(own+"/min_unprocessed_insert_time", timeValue), t.checkSession()))
		if n == 0 {
			send(existing(source, len(checksums)))
		} else {
			t.fetch(send, number)
		}
		send(decoded(wire.Delete(task), func(wire.Reply) bool { return true }))
		send(multi(nil, 0, wire.SetData(own+"/min_unprocessed_insert_time", []byte("0")), wire.SetData(own+"/max_processed_insert_time", timeValue)))
	}
	t.removeOldest(send)
}

// fetch has the second replica find a part on the first, and register its copy.
func (t *replicatedTable) fetch(send func(call), number int) {
	var all nameSet
	for n := range 3 {
		all.add(path.Base(t.replica(n)))
	}
	send(t.list(t.root+"/replicas", false, all))
	send(existing(t.replica(0)+"/is_active", 0))
	send(t.list(t.replica(0)+"/parts", false, t.parts[0]))
	send(getting(t.replica(0)+"/host", hostValue))
	send(t.list(t.root+"/replicas", false, all))
	send(getting(t.znode(number, partAt)))
	part, checksums := t.znode(number, partAt+1)
	send(multi(nil, 0, wire.Create(part, checksums, wire.Persistent), t.checkSession()))
	t.parts[1].add(path.Base(part))
}

// removeOldest keeps the tree at its size, as the cleanup after merges does.
func (t *replicatedTable) removeOldest(send func(call)) {
	for n := range t.parts {
		part, checksums := t.znode(t.oldest, partAt+n)
		send(t.batched(wire.Exists(part, false), checksums))
		send(multi(nil, 0, wire.Delete(part)))
		t.parts[n].remove(path.Base(part))
	}
	block, _ := t.znode(t.oldest, blockAt)
	send(multi(nil, 0, wire.Delete(t.entries[0]), wire.Delete(block)))
	t.log.remove(path.Base(t.entries[0]))
	t.blocks.remove(path.Base(block))
	t.oldest, t.entries = t.oldest+1, t.entries[1:]
}

// scan returns the two rounds of calls with which a replica's cleanup learns the age of each block after a start: a
// list, and then every Stat. Without the extensions ClickHouse pipelines those.
func (t *replicatedTable) scan() (list, stats []call) {
	hasStat := func(b []byte) bool {
		return len(b) >= statSize && int(binary.BigEndian.Uint32(b[dataLengthIn:])) == insert[blockAt].valueSize
	}
	var reads []wire.Request
	for i := range t.entries {
		block, _ := t.znode(t.oldest+i, blockAt)
		reads = append(reads, wire.Exists(block, false))
	}
	list = []call{t.list(t.root+"/blocks", false, t.blocks)}
	if !t.extended {
		for _, read := range reads {
			stats = append(stats, call{read.Frame(0), func(frame []byte) bool { return len(frame) == bodyAt+statSize && hasStat(frame[bodyAt:]) }})
		}
		return list, stats
	}
	header, end := wire.Append(nil, int32(wire.OpExists), false, 0), wire.Append(nil, -1, true, -1)
	return list, []call{{wire.MultiRead(reads...).Frame(0), func(frame []byte) bool {
		b := frame[bodyAt:]
		for range reads {
			stat, ok := bytes.CutPrefix(b, header)
			if !ok || !hasStat(stat) {
				return false
			}
			b = stat[statSize:]
		}
		return bytes.Equal(b, end)
	}}}
}
