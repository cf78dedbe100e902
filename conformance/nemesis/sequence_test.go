//go:build conformance

package nemesis

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A sequence is the workload that creates sequential znodes under one parent. Each znode has its own prefix, so that a
// number which is given out twice yields two znodes and is noticed.
type sequence struct{ taken history[takenName] }

type takenName struct {
	span
	name string
}

const counterDigits = 10

// counter returns the number that ends a sequential name, or -1.
func counter(name string) int {
	n, err := strconv.Atoi(name[max(0, len(name)-counterDigits):])
	if err != nil {
		return -1
	}
	return n
}

func byCounter(a, b string) int { return cmp.Compare(counter(a), counter(b)) }

func (w *sequence) start(r *round, root string) {
	for range 2 {
		r.spawn(longTimeout, func(c *client) error {
			call := r.now()
			replies, err := c.try(wire.Create(fmt.Sprintf("%s/%d-%d-", root, c.id, call), nil, wire.Sequential))
			if err != nil {
				return err
			}
			w.taken.add(takenName{span{call, r.now()}, path.Base(replies[0].Path)})
			r.tally.add(namesTaken, 1)
			return expect(replies[0], wire.OK)
		})
	}
}

func (w *sequence) check(final tree) error { return checkSequence(w.taken.list, final) }

func checkSequence(taken []takenName, final tree) error {
	var names []string
	for name := range final {
		if name != "" {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, byCounter)
	for i, name := range names {
		if counter(name) != i {
			return fmt.Errorf("%s stands where number %d should", name, i)
		}
	}
	slices.SortFunc(taken, func(a, b takenName) int { return byCounter(a.name, b.name) })
	var latest takenName // among the lower numbers, the name that was asked for last
	for _, n := range taken {
		if _, kept := final[n.name]; !kept {
			return fmt.Errorf("%s was acknowledged, and is lost", n.name)
		}
		if n.done < latest.call {
			return fmt.Errorf("%+v was given before %+v was asked for", n, latest)
		}
		if n.call > latest.call {
			latest = n
		}
	}
	return nil
}

func TestSequenceChecker(t *testing.T) {
	const a0, b0, b1, b2 = "a-0000000000", "b-0000000000", "b-0000000001", "b-0000000002"
	early, late := span{1, 2}, span{3, 4}
	for name, c := range map[string]struct {
		taken []takenName
		final tree
		want  string
	}{
		"in order":           {[]takenName{{early, a0}, {late, b1}}, tree{"": {}, a0: {}, b1: {}}, ""},
		"at the same time":   {[]takenName{{late, a0}, {span{1, 4}, b1}}, tree{a0: {}, b1: {}}, ""},
		"out of order":       {[]takenName{{late, a0}, {early, b1}}, tree{a0: {}, b1: {}}, "was given before"},
		"a number twice":     {nil, tree{a0: {}, b0: {}}, "where number 1 should"},
		"a number left out":  {nil, tree{a0: {}, b2: {}}, "where number 1 should"},
		"a number used anew": {[]takenName{{early, a0}, {late, b0}}, tree{b0: {}}, "is lost"},
	} {
		wantVerdict(t, name, checkSequence(c.taken, c.final), c.want)
	}
}
