//go:build conformance

package nemesis

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A register is one znode that clients read, write, and compare-and-set by its version.
type register struct {
	sync  bool // A sync goes before each read.
	fresh bool // Reads have to be linearizable too. Writes always have to be.
	ops   history[registerOp]
}

type outcome string

const (
	read    outcome = "read"
	written outcome = "written"
	refused outcome = "refused"
	inDoubt outcome = "in doubt"
)

const anyVersion = -1

type registerState struct {
	value   string
	version int32
}

type registerOp struct {
	client int
	span
	outcome outcome
	expects int32
	// The value is what was read or sent, and the version is the version in the reply.
	registerState
}

func (w *register) start(r *round, root string) {
	for range 3 {
		r.spawn(longTimeout, func(c *client) error {
			version, err := w.read(r, c, root)
			if err != nil {
				return err
			}
			if c.rng.IntN(4) == 0 {
				version = anyVersion
			}
			c.pause()
			return w.write(r, c, root, version)
		})
	}
	if w.fresh {
		// Writers leave a deposed leader or hang there. These readers stay and go on asking it, to catch a stale
		// answer.
		for _, m := range r.members {
			r.spawn(longTimeout, func(c *client) error {
				c.loyal = true
				_, err := w.read(r, c, root)
				return err
			}, m)
		}
	}
}

func (w *register) read(r *round, c *client, root string) (version int32, err error) {
	reqs, counted := []wire.Request{wire.GetData(root, false)}, plainReads
	if w.sync {
		reqs, counted = slices.Insert(reqs, 0, wire.Req(wire.OpSync, root)), syncedReads
	}
	if err := c.connect(); err != nil {
		return 0, err
	}
	call := r.now()
	replies, err := c.try(reqs...)
	if err != nil {
		return 0, err
	}
	got := replies[len(replies)-1]
	if err := errors.Join(expect(replies[0], wire.OK), expect(got, wire.OK)); err != nil {
		return 0, err
	}
	w.ops.add(registerOp{c.id, span{call, r.now()}, read, 0, registerState{string(got.Data), got.Stat.Version}})
	r.tally.add(counted, 1)
	return got.Stat.Version, nil
}

func (w *register) write(r *round, c *client, root string, expects int32) error {
	op := registerOp{client: c.id, span: span{call: r.now()}, expects: expects}
	op.value = fmt.Sprint(c.id, "@", op.call)
	replies, err := c.try(wire.Req(wire.OpSetData, root, []byte(op.value), expects))
	op.done = r.now()
	switch {
	case errors.Is(err, errLost):
		op.outcome = inDoubt
		r.tally.add(unknownWrites, 1)
	case err != nil:
		return err
	case replies[0].Err == wire.OK:
		op.outcome, op.version = written, replies[0].Stat.Version
		r.tally.add(registerWrites, 1)
	default:
		op.outcome, err = refused, expect(replies[0], wire.BadVersion)
	}
	w.ops.add(op)
	return err
}

func (w *register) check(final tree) error {
	const end = math.MaxInt64 - 1
	last := registerOp{span: span{end, end}, outcome: read, registerState: registerState{final[""].data, final[""].stat.Version}}
	return checkRegister(w.ops.list, last, w.fresh)
}

// checkRegister checks a register's history. Each client's operations must be given in the order in which it made them.
// last is a final read, which is never stale.
func checkRegister(ops []registerOp, last registerOp, fresh bool) error {
	seen := map[int]int32{}
	for _, op := range ops {
		if op.outcome == read || op.outcome == written {
			if op.version < seen[op.client] {
				return fmt.Errorf("%+v goes back from version %d", op, seen[op.client])
			}
			seen[op.client] = op.version
		}
	}
	var operations []porcupine.Operation
	for _, op := range append(widen(ops, fresh), last) {
		operations = append(operations, porcupine.Operation{ClientId: op.client, Input: op, Call: int64(op.call), Return: int64(op.done)})
	}
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{registerState{}} },
		Step: func(state, op, _ any) []any { return op.(registerOp).step(state.(registerState)) },
	}
	if verdict := porcupine.CheckOperationsTimeout(model.ToModel(), operations, harness.Patience); verdict == porcupine.Ok {
		return nil
	} else if verdict == porcupine.Unknown {
		return fmt.Errorf("porcupine has no verdict on %d operations in time", len(operations))
	}
	_, info := porcupine.CheckOperationsVerbose(model.ToModel(), operations, harness.Patience)
	return fmt.Errorf("not linearizable; the longest order ends with, and cannot go on to:%s", aroundTheEnd(operations, info))
}

// widen extends each operation's span to the whole time in which the operation may take effect.
func widen(ops []registerOp, fresh bool) []registerOp {
	ops = slices.Clone(ops)
	answered := func(op registerOp) bool { return op.outcome == written || op.outcome == refused }
	// A stale read is no older than its session's last write.
	before := map[int]time.Duration{}
	for i, op := range ops {
		if answered(op) {
			before[op.client] = op.call
		} else if op.outcome == read && !fresh {
			ops[i].call = before[op.client]
		}
	}
	// A write whose outcome is unknown has either taken effect by the time its session's next write is answered, or it
	// never does.
	after := map[int]time.Duration{}
	for i, op := range slices.Backward(ops) {
		if answered(op) {
			after[op.client] = op.done
		} else if op.outcome == inDoubt {
			ops[i].done = cmp.Or(after[op.client], math.MaxInt64)
		}
	}
	return ops
}

// step returns the states in which op can leave the register.
func (op registerOp) step(s registerState) []any {
	matches, next := op.expects == anyVersion || op.expects == s.version, registerState{op.value, s.version + 1}
	switch {
	case op.outcome == inDoubt && matches:
		return []any{s, next}
	case op.outcome == inDoubt, op.outcome == read && op.registerState == s, op.outcome == refused && !matches:
		return []any{s}
	case op.outcome == written && matches && op.registerState == next:
		return []any{next}
	}
	return nil
}

func aroundTheEnd(all []porcupine.Operation, info porcupine.LinearizationInfo) (text string) {
	var longest []porcupine.Operation
	for _, order := range slices.Concat(info.PartialLinearizationsOperations()...) {
		if len(order) > len(longest) {
			longest = order
		}
	}
	placed := map[any]bool{}
	for _, op := range longest {
		placed[op.Input] = true
	}
	rest := slices.DeleteFunc(slices.Clone(all), func(op porcupine.Operation) bool { return placed[op.Input] })
	slices.SortFunc(rest, func(a, b porcupine.Operation) int { return cmp.Compare(a.Return, b.Return) })
	for _, part := range [][]porcupine.Operation{longest[max(0, len(longest)-5):], rest[:min(len(rest), 5)]} {
		for _, op := range part {
			text += fmt.Sprintf("\n%+v", op.Input)
		}
		text += "\n"
	}
	return text
}

func TestRegisterChecker(t *testing.T) {
	op := func(client int, at time.Duration, how outcome, expects int32, value string, version int32) registerOp {
		return registerOp{client, span{at, at + 1}, how, expects, registerState{value, version}}
	}
	writeA, doubtB := op(1, 10, written, 0, "a", 1), op(2, 20, inDoubt, anyVersion, "b", 0)
	endsA, endsB := op(0, 90, read, 0, "a", 1), op(0, 90, read, 0, "b", 2)
	const illegal = "not linearizable"
	for name, c := range map[string]struct {
		ops          []registerOp
		last         registerOp
		plain, fresh string
	}{
		"a write in doubt is dropped":  {[]registerOp{writeA, doubtB}, endsA, "", ""},
		"a write in doubt comes late":  {[]registerOp{writeA, doubtB, op(1, 30, read, 0, "a", 1)}, endsB, "", ""},
		"a stale read":                 {[]registerOp{writeA, op(2, 20, read, 0, "", 0)}, endsA, "", illegal},
		"a read older than a refusal":  {[]registerOp{writeA, op(2, 20, refused, 0, "b", 0), op(2, 30, read, 0, "", 0)}, endsA, illegal, illegal},
		"a read that goes back":        {[]registerOp{writeA, op(2, 20, read, 0, "a", 1), op(2, 30, read, 0, "", 0)}, endsA, "goes back", "goes back"},
		"a read of what is never kept": {[]registerOp{writeA, doubtB, op(1, 30, read, 0, "b", 2)}, endsA, illegal, illegal},
		"a lost write":                 {[]registerOp{writeA}, op(0, 90, read, 0, "", 0), illegal, illegal},
		"two win one version":          {[]registerOp{writeA, op(2, 10, written, 0, "b", 2)}, endsB, illegal, illegal},
		"a refusal without cause":      {[]registerOp{writeA, op(2, 20, refused, 1, "b", 0)}, endsA, illegal, illegal},
		"a write in doubt is too late": {[]registerOp{doubtB, op(2, 30, written, 0, "a", 1), op(1, 40, refused, 2, "c", 0)}, endsB, illegal, illegal},
	} {
		wantVerdict(t, name, checkRegister(c.ops, c.last, false), c.plain)
		wantVerdict(t, name+", with sync", checkRegister(c.ops, c.last, true), c.fresh)
	}
}
