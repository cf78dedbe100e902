package main

import (
	"encoding/binary"
	"encoding/hex"
	"path"
	"strconv"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A clickHouseTree has the shape that ClickHouse's replicated tables give a tree, with paths of 115 bytes and values of 46
// on average. Each table has a skeleton, and then the znodes of one insert after another. All tables grow together: znode
// number i belongs to table i modulo tables.
type clickHouseTree struct{ znodes, tables int }

// An entry is a znode below a table's own. In its path, L stands for the number of a log entry, B for the hash of a block,
// and P for the name of a part.
type entry struct {
	path      string
	valueSize int
}

const (
	clickHouseRoot = "/clickhouse/tables"

	znodesPerTable = 10_000
	replica        = "/chi-metrics-main-0-"
	replicas       = "/shard-01/replicas"
	locks          = "/shard-01/zero_copy_s3/shared"
)

var (
	skeleton = []entry{
		{"", 0}, {"/shard-01", 0}, {"/shard-01/metadata", 300}, {"/shard-01/columns", 600}, {"/shard-01/log", 0}, {"/shard-01/blocks", 0},
		{"/shard-01/zero_copy_s3", 0}, {locks, 0}, {replicas, 0},
		{replicas + replica + "0", 0}, {replicas + replica + "0/log_pointer", 5}, {replicas + replica + "0/parts", 0},
		{replicas + replica + "1", 0}, {replicas + replica + "1/log_pointer", 5}, {replicas + replica + "1/parts", 0},
		{replicas + replica + "2", 0}, {replicas + replica + "2/log_pointer", 5}, {replicas + replica + "2/parts", 0},
	}
	// One znode in eight is a parent of only two.
	insert = []entry{
		{"/shard-01/log/log-L", 138}, {"/shard-01/blocks/B", 20},
		{replicas + replica + "0/parts/P", 70}, {replicas + replica + "1/parts/P", 70}, {replicas + replica + "2/parts/P", 70},
		{locks + "/P", 0}, {locks + "/P" + replica + "0", 0}, {locks + "/P" + replica + "1", 0},
	}
)

// newClickHouseTree has a multiple of a sweep's connections as its number of tables. One connection then creates all
// of a table, and so each parent before its children.
func newClickHouseTree(znodes int) clickHouseTree {
	return clickHouseTree{znodes, (znodes/znodesPerTable/sweepConns + 1) * sweepConns}
}

// locate returns a znode's table and entry, and the number of its insert.
func (t clickHouseTree) locate(znode int) (table int, e entry, number int) {
	table, i := znode%t.tables, znode/t.tables
	if i < len(skeleton) {
		return table, skeleton[i], 0
	}
	i -= len(skeleton)
	return table, insert[i%len(insert)], 10_000 + i/len(insert)
}

// appendPath appends a znode's path, after its length.
func (t clickHouseTree) appendPath(b []byte, znode int) []byte {
	table, e, number := t.locate(znode)
	start := len(b)
	b = appendUUID(append(b, "\x00\x00\x00\x00"+clickHouseRoot+"/"...), table)
	partition := int64(202_401 + number/400%12)
	for _, char := range []byte(e.path) {
		switch char {
		case 'L':
			b = strconv.AppendInt(append(b, "00000"...), int64(number), 10)
		case 'B':
			b = strconv.AppendInt(b, partition, 10)
			b = strconv.AppendUint(append(b, '_'), hash(table, 2*number), 10)
			b = strconv.AppendUint(append(b, '_'), hash(table, 2*number+1), 10)
		case 'P':
			b = strconv.AppendInt(b, partition, 10)
			b = strconv.AppendInt(append(b, '_'), int64(number), 10)
			b = append(strconv.AppendInt(append(b, '_'), int64(number), 10), "_0"...)
		default:
			b = append(b, char)
		}
	}
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	return b
}

func appendUUID(b []byte, table int) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], hash(table, 0))
	binary.BigEndian.PutUint64(id[8:], hash(table, 1))
	b = hex.AppendEncode(b, id[:4])
	for _, group := range [][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		b = hex.AppendEncode(append(b, '-'), group)
	}
	return b
}

// appendValue appends a znode's value, after its length. The digits are random, like those of a checksum.
func (t clickHouseTree) appendValue(b []byte, znode int) []byte {
	_, e, _ := t.locate(znode)
	b = binary.BigEndian.AppendUint32(b, uint32(e.valueSize))
	end := len(b) + e.valueSize
	for i := 0; len(b) < end; i++ {
		b = binary.BigEndian.AppendUint64(b, hexDigits(uint32(hash(i, znode))))
	}
	return b[:end]
}

// request returns the template of a request that has a path, perhaps a value, and then the other fields.
func (t clickHouseTree) request(op wire.Op, withValue bool, fields ...any) template {
	header, rest := wire.Req(op).Frame(0), wire.Append(nil, fields...)
	return template{build: func(b []byte, znode int) []byte {
		start := len(b)
		b = t.appendPath(append(b, header...), znode)
		if withValue {
			b = t.appendValue(b, znode)
		}
		b = append(b, rest...)
		binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
		return b
	}}
}

func (t clickHouseTree) create(addr string) error {
	if _, err := perform(addr, wire.Create(path.Dir(clickHouseRoot), nil, wire.Persistent), wire.Create(clickHouseRoot, nil, wire.Persistent)); err != nil {
		return err
	}
	f := &form{request: t.request(wire.OpCreate, true, wire.World(wire.PermAll), wire.Persistent), write: true, head: template{build: t.appendPath}}
	return sweep(f, t.znodes).complete([]string{addr})
}

// check counts a server's znodes of the tree, and reads a thousand of them.
func (t clickHouseTree) check(addr string) error {
	request := t.request(wire.OpGetData, false, false)
	sample := workload{conns: 1, inFlight: 64, total: 1000, plan: func(_, i int) (*form, int) {
		znode := scatter(0, i, t.znodes)
		_, e, _ := t.locate(znode)
		return (&form{request: request, head: template{build: t.appendValue}}).withStat(e.valueSize), znode
	}}
	if err := sample.complete([]string{addr}); err != nil {
		return err
	}
	return hasDescendants(addr, clickHouseRoot, t.znodes)
}
