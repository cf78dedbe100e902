package quorum

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// String returns the text that travels between servers, which is also the data
// of /zookeeper/config.
func (m *Membership) String() string {
	var b strings.Builder
	for _, s := range hashOrder(m.servers, len(m.servers), func(s Server) int64 { return int64(s.ID) }) {
		fmt.Fprintf(&b, "server.%d=%s\n", s.ID, s.line())
	}
	grouped := 0
	for _, g := range m.groups {
		grouped += len(g.members)
	}
	for _, g := range hashOrder(m.groups, len(m.groups), func(g group) int64 { return g.id }) {
		var ids []string
		for _, s := range hashOrder(g.members, grouped, func(s member) int64 { return int64(s.id) }) {
			ids = append(ids, strconv.FormatInt(int64(s.id), 10))
		}
		fmt.Fprintf(&b, "group.%d=%s\n", g.id, strings.Join(ids, ":"))
	}
	weighted := slices.Collect(maps.Keys(m.weights))
	for _, id := range hashOrder(weighted, len(weighted), func(id ServerID) int64 { return int64(id) }) {
		fmt.Fprintf(&b, "weight.%d=%d\n", id, m.weights[id])
	}
	fmt.Fprintf(&b, "version=%x", int64(m.version))
	return b.String()
}

// hashOrder returns items in the order in which Java walks a HashMap of the given size. Apache's
// QuorumMaj and QuorumHierarchical print their lines in that order, so that server.21 comes before
// server.11. Within one bucket Java's order depends on the map's history, and here it is by id.
func hashOrder[T any](items []T, size int, id func(T) int64) []T {
	buckets := 16
	for size > buckets/4*3 {
		buckets *= 2
	}
	bucket := func(item T) int64 {
		h := (id(item) ^ id(item)>>32) & 0xffffffff
		return (h ^ h>>16) & int64(buckets-1)
	}
	return slices.SortedFunc(slices.Values(items), func(a, b T) int {
		return cmp.Or(cmp.Compare(bucket(a), bucket(b)), cmp.Compare(id(a), id(b)))
	})
}
