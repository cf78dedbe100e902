package frontend

import (
	"runtime"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
)

func TestAMultiReadStopsCopyingWhenItMakesTheBudgetTight(t *testing.T) {
	const parts, size = 60, 15_000
	g, keeper := withChildren(t, 0)
	g.send(keeper, frameOf(proto.OpSetData, "/a", jute.AppendInt(jute.AppendBuffer(nil, make([]byte, size)), int32(-1))...))
	g.commit()
	written(keeper)
	for name, c := range map[string]*Client{"Apache's": g.join(), "Keeper's": keeper} {
		runtime.GC() // Two collections empty the pool, which may have a buffer that is larger than this budget.
		runtime.GC()
		budget := &outbox.Budget{Limit: parts * size / 2, Exceeded: make(chan struct{}, 1)}
		c.Outbox.Account.Budget = budget
		g.send(c, multiOf(proto.OpMultiRead, slices.Repeat([][]byte{frameOf(proto.OpGetData, "/a", 0)}, parts)...))
		if held, _ := c.Outbox.Account.Held(); len(budget.Exceeded) > 0 {
			t.Errorf("%s multiRead takes %d bytes of a budget of %d", name, held, budget.Limit)
		}
		if replies := written(c); len(replies) != 1 || len(replies[0]) < parts*size {
			t.Errorf("%s multiRead is not answered in full", name)
		}
	}
}
