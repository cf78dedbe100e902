package main

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func stat(mzxid int64, length int) wire.Raw {
	return wire.Append(nil, int64(1), mzxid, int64(0), int64(0), 0, 0, 0, int64(0), length, 0, int64(1))
}

var small = tree{"/" + parentPlaceholder + "/" + znodePlaceholder, 10}

// expecting makes a pipe whose requests are the forms in turn, all for one znode.
func expecting(forms ...*form) *pipe {
	return &pipe{total: math.MaxInt32, plan: func(_, i int) (*form, int) { return forms[i%len(forms)], 0x1a2b }}
}

func TestOnlyRightRepliesCount(t *testing.T) {
	const path, value = "/00001/00001a2b", "00001a2bab"
	get, set := small.get(false), small.set()
	read, write := wire.Frame(1, int64(5), 0, value, stat(4, 10)), wire.Frame(2, int64(6), 0, stat(6, 10))
	both := slices.Concat(read, write)
	for cut := range len(both) {
		p := expecting(get, set)
		n, rest, err := p.consume(both[:cut])
		harness.Check(t, err)
		more, rest, err := p.consume(slices.Concat(rest, both[cut:]))
		if n+more != 2 || len(rest) > 0 || err != nil {
			t.Fatalf("cut at %d: %d replies, %d bytes left, error %v", cut, n+more, len(rest), err)
		}
	}

	multi := func(lastResult int) []byte {
		return wire.Frame(1, int64(5), 0, 1, false, 0, path+"-lock", 5, false, 0, stat(5, 10), 2, false, lastResult, -1, true, -1)
	}
	varied, _ := small.varied()
	event := func(kind wire.EventType) []byte { return wire.Frame(-1, int64(5), 0, int32(kind), 3, path) }
	for name, c := range map[string]struct {
		form         *form
		right, wrong []byte
	}{
		"an error":             {get, read, wire.Frame(1, int64(5), int32(wire.NoNode))},
		"a refused delete":     {small.delete(), wire.Frame(1, int64(5), 0), wire.Frame(1, int64(5), int32(wire.NoNode))},
		"another xid":          {get, read, wire.Frame(2, int64(5), 0, value, stat(4, 10))},
		"another znode's data": {get, read, wire.Frame(1, int64(5), 0, "00001a2cab", stat(4, 10))},
		"another length":       {get, read, wire.Frame(1, int64(5), 0, value, stat(4, 9))},
		"a varied value":       {varied, wire.Frame(1, int64(5), 0, value+"cd", stat(4, 12)), wire.Frame(1, int64(5), 0, value+"cc", stat(4, 12))},
		"a varied length":      {varied, read, wire.Frame(1, int64(5), 0, value, stat(4, 15))},
		"too short a value":    {varied, read, wire.Frame(1, int64(5), 0, value[:4], stat(4, 4))},
		"going back in time":   {get, read, wire.Frame(1, int64(3), 0, value, stat(3, 10))},
		"no new zxid":          {set, wire.Frame(1, int64(5), 0, stat(5, 10)), wire.Frame(1, int64(4), 0, stat(4, 10))},
		"a write not shown":    {set, wire.Frame(1, int64(5), 0, stat(5, 10)), wire.Frame(1, int64(5), 0, stat(4, 10))},
		"another path":         {small.create(0), wire.Frame(1, int64(5), 0, path), wire.Frame(1, int64(5), 0, "/00000/00001a2b")},
		"a failed item":        {small.multi(), multi(0), multi(int(wire.NoNode))},
		"another event":        {small.changed(), event(wire.DataChanged), event(wire.Deleted)},
	} {
		for want, reply := range [][]byte{c.wrong, c.right} {
			p := expecting(c.form)
			p.zxid = 4
			if n, _, err := p.consume(reply); n != want || (err == nil) != (want == 1) {
				t.Errorf("%s: %d replies count, not %d; error %v", name, n, want, err)
			}
		}
	}

	p := expecting(get, set)
	if n := testing.AllocsPerRun(100, func() { p.zxid, p.due = 0, 0; _, _, _ = p.consume(both) }); n != 0 {
		t.Errorf("checking two replies allocates %v times", n)
	}
}

func TestTemplatesTakeAnyZnode(t *testing.T) {
	for i := range 1000 {
		znode := scatter(0, i, math.MaxInt32)
		digits := fmt.Sprintf("%08x", znode)
		path := "/" + digits[:5] + "/" + digits
		want := wire.SetData(path, []byte(digits+"ab")).Frame(0)
		if got := small.set().request.append(nil, znode); !slices.Equal(got, want) {
			t.Fatalf("znode %s gives %q, not %q", digits, got, want)
		}
	}
	if len(large.path) != 70 {
		t.Errorf("the large tree's paths have %d bytes", len(large.path))
	}
}
