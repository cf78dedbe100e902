package zab

import "github.com/zabkeeper/zabkeeper/jute/peer"

// output is the queue of actions that the caller has not taken yet.
type output struct {
	actions []Action // An entry is nil if it has been withdrawn.
	taken   int
	oldRole int // That many of the actions were queued before the last change of role.

	// changesState is set while an Apply or a Replace is queued. The State is then behind
	// the history, and must not be read.
	changesState bool

	// Every write makes several of these, so their memory is used again.
	sends    slab[Send]
	appends  slab[Append]
	syncs    slab[Sync]
	applies  slab[Apply]
	requests slab[FromLearner]
	txns     slab[Txn]
}

// A slab hands out values that stay valid until reset.
type slab[T any] []T

func (s *slab[T]) add(value T) *T {
	*s = append(*s, value)
	return &(*s)[len(*s)-1]
}

// reset gives up the memory of a rare burst, such as a long DIFF.
func (s *slab[T]) reset() {
	const maxKept = 1 << 14
	clear(*s)
	if cap(*s) > maxKept {
		*s = nil
	}
	*s = (*s)[:0]
}

func (o *output) add(a Action) { o.actions = append(o.actions, a) }

func (o *output) send(link Link, p peer.Packet) { o.add(o.sends.add(Send{link, p})) }

// apply copies the txns, because the History reuses their places.
func (o *output) apply(txns []Txn) {
	start := len(o.txns)
	o.txns = append(o.txns, txns...)
	o.add(o.applies.add(Apply{o.txns[start:]}))
	o.changesState = true
}

func (o *output) replace(state State) {
	o.add(&Replace{state})
	o.changesState = true
}

func (o *output) endRole() { o.oldRole = len(o.actions) }

// inOldRole reports whether the caller is carrying out an action of a role that has ended. It has not
// heard of the change yet, so any question that it asks is meant for that role, and is ignored. The
// Enter that follows tells it that no answer will come.
func (o *output) inOldRole() bool { return o.oldRole > 0 && o.taken <= o.oldRole }

// withdraw takes back the queued actions that match.
func (o *output) withdraw(match func(Action) bool) {
	for i := o.taken; i < len(o.actions); i++ {
		if match(o.actions[i]) {
			o.actions[i] = nil
		}
	}
}

func (o *output) next() Action {
	for o.taken < len(o.actions) {
		o.taken++
		if a := o.actions[o.taken-1]; a != nil {
			return a
		}
	}
	if o.taken > 0 {
		o.taken, o.oldRole, o.changesState = 0, 0, false
		(*slab[Action])(&o.actions).reset()
		o.sends.reset()
		o.appends.reset()
		o.syncs.reset()
		o.applies.reset()
		o.requests.reset()
		o.txns.reset()
	}
	return nil
}
