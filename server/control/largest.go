package control

import (
	"cmp"
	"slices"
)

// This file chooses the rows of a Usage. It is here because a server and a command that walks Apache's tree must choose alike.

// Largest keeps the largest of any number of subtrees, in memory that is bounded by its Limit.
type Largest struct {
	Order string
	Limit int

	rows []SubtreeUsage
	last *SubtreeUsage // What a subtree must precede to be kept, or nil while any is.
}

// compare ranks equal subtrees by their bytes, and then by their paths.
func (l *Largest) compare(a, b *SubtreeUsage) int {
	return cmp.Or(cmp.Compare(b.By(l.Order), a.By(l.Order)), cmp.Compare(b.Bytes, a.Bytes))
}

// Offer considers a subtree. It copies path only if it keeps that subtree, which few of millions are.
func (l *Largest) Offer(path []byte, u SubtreeUsage) {
	if l.last != nil {
		if order := l.compare(&u, l.last); order > 0 || order == 0 && string(path) > l.last.Path {
			return
		}
	}
	u.Path = string(path)
	if l.rows = append(l.rows, u); len(l.rows) >= 2*l.Limit {
		l.last = new(l.Rows()[l.Limit-1])
	}
}

// Rows returns the largest so far.
func (l *Largest) Rows() []SubtreeUsage {
	slices.SortFunc(l.rows, func(a, b SubtreeUsage) int { return cmp.Or(l.compare(&a, &b), cmp.Compare(a.Path, b.Path)) })
	l.rows = l.rows[:min(len(l.rows), l.Limit)]
	return l.rows
}

// A Holding is what a session holds.
type Holding struct{ Ephemerals, Watches int64 }

// LargestHolders returns up to limit sessions, taking in turn the one with the most watches and the one with the most
// ephemerals. So neither kind crowds out the other.
func LargestHolders[S cmp.Ordered](holdings map[S]Holding, limit int) []S {
	ranked := func(count func(Holding) int64) (sessions []S) {
		for session, h := range holdings {
			if count(h) > 0 {
				sessions = append(sessions, session)
			}
		}
		slices.SortFunc(sessions, func(a, b S) int {
			return cmp.Or(cmp.Compare(count(holdings[b]), count(holdings[a])), cmp.Compare(a, b))
		})
		return sessions
	}
	lists := [][]S{ranked(func(h Holding) int64 { return h.Watches }), ranked(func(h Holding) int64 { return h.Ephemerals })}
	var chosen []S
	for i := range limit {
		for _, list := range lists {
			if i < len(list) && len(chosen) < limit && !slices.Contains(chosen, list[i]) {
				chosen = append(chosen, list[i])
			}
		}
	}
	total := func(session S) int64 { return holdings[session].Watches + holdings[session].Ephemerals }
	slices.SortStableFunc(chosen, func(a, b S) int { return cmp.Compare(total(b), total(a)) })
	return chosen
}
