package load

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/server/control"
)

// finestShare is how many times more paths than rows may share the load evenly, and still be considered for a row each.
const finestShare = 5

// Rows folds the load on any number of paths within top into at most limit rows, busiest first. A path keeps its row if
// it has a large enough share, with what its descendants have handed up, and otherwise hands that to its parent. So
// each row is as deep as it can be, and together they have all of the load.
func Rows(paths map[string]control.PathLoad, top, order string, limit int) []control.PathLoad {
	var total control.Rates
	for _, p := range paths {
		total.Add(p.Rates)
	}
	if total.By(order) == 0 {
		order = control.ByRequests
	}
	if total.By(order) == 0 {
		order = control.ByBytes
	}
	rows := maps.Clone(paths)
	for least := max(total.By(order)/float64(finestShare*limit), 1e-9); ; least *= 1.25 {
		if fold(rows, top, order, least); len(rows) <= limit {
			break
		}
	}
	sorted := slices.AppendSeq([]control.PathLoad{}, maps.Values(rows))
	slices.SortFunc(sorted, func(a, b control.PathLoad) int {
		return cmp.Or(Busier(a.Rates, b.Rates, order), cmp.Compare(a.Path, b.Path))
	})
	return sorted
}

// fold hands each row that has less than least to its parent. It takes long paths first, and so children before parents.
func fold(rows map[string]control.PathLoad, top, order string, least float64) {
	byLength, longest := map[int][]string{}, 0
	for path := range rows {
		byLength[len(path)], longest = append(byLength[len(path)], path), max(longest, len(path))
	}
	for length := longest; length > len(top); length-- {
		for _, path := range byLength[length] {
			if row := rows[path]; row.By(order) < least {
				delete(rows, path)
				parent := Parent(path)
				if _, listed := rows[parent]; !listed {
					byLength[len(parent)] = append(byLength[len(parent)], parent)
				}
				AddTo(rows, parent, row.Rates, true)
			}
		}
	}
}

// AddTo adds load to the row of a path. below says that it is on descendants.
func AddTo(rows map[string]control.PathLoad, path string, rates control.Rates, below bool) {
	row := rows[path]
	row.Add(rates)
	row.Path, row.Below = path, row.Below || below
	rows[path] = row
}

// Busier compares two rates so that the busier sorts first.
func Busier(a, b control.Rates, order string) int {
	return cmp.Or(cmp.Compare(b.By(order), a.By(order)), cmp.Compare(b.By(control.ByRequests), a.By(control.ByRequests)), cmp.Compare(b.Bytes, a.Bytes))
}

// Rates returns an Amount of one Kind as rates over so many seconds.
func (a Amount) Rates(kind Kind, seconds float64) control.Rates {
	r, rate := control.Rates{Bytes: a.Bytes / seconds}, a.Count/seconds
	switch kind {
	case Read:
		r.Reads = rate
	case Write:
		r.Writes = rate
	case Refusal, ForeignRefusal:
		r.Refused = rate
	case Event:
		r.Events = rate
	case LocalSession, GlobalSession:
		r.Opened = rate
	}
	return r
}
