package main

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestGoalsAreJudged(t *testing.T) {
	rate := func(v float64) []figure { return []figure{{name: "f", value: v, unit: perSecond, cpu: 2}} }
	wait := func(v float64) []figure { return []figure{{name: "f", value: v, unit: " ms"}} }
	for want, c := range map[string]struct {
		layout      layout
		goal        goal
		left, right []figure // by round
	}{
		"1,000/s (2.00 µs CPU) | 4,000/s (2.00 µs CPU) | 4.00 | 4 times | yes": {versus, times(4), rate(1000), rate(4000)},
		"0.25 | ahead | **no**":                    {versus, times(1), rate(4000), rate(1000)},
		"8.00 ms | 2.00 ms | 4.00 | 3 times | yes": {versus, times(3), wait(8), wait(2)},
		"0.25 | 3 times | **no**":                  {versus, times(3), wait(2), wait(8)},
		" | 2.00 ms |  | 3 times | ":               {versus, times(3), nil, wait(2)},
		"under 9 ms | **no**":                      {versus, under(9), wait(1), wait(9)},
		"2.00 | at most 1.5 | **no**":              {tenfold, growth(1.5), wait(1), wait(2)},
		"1.20 | at most 1.5 | yes":                 {tenfold, growth(1.5), wait(5), wait(6)},
		"1.00 ms | under 9 ms | yes":               {alone, under(9), wait(1), nil},
		"not measured |  | ":                       {alone, under(9), []figure{remark("f", "not measured")}, nil},

		"9.00 ms | 4.00 ms | 2.25 (1.50 to 8.00) | 3 times | **no**": {
			versus, times(3), slices.Concat(wait(8), wait(9), wait(12)), slices.Concat(wait(1), wait(6), wait(4)),
		},
		"300/s (2.00 µs CPU) | 3.00 (3.00 to 5.00) | 4 times | **no**": {
			versus, times(4), slices.Concat(rate(100), rate(100)), slices.Concat(rate(500), rate(300)),
		},
	} {
		var out strings.Builder
		var r result
		for _, f := range c.left {
			r.add(0, []figure{f})
		}
		for _, f := range c.right {
			r.add(1, []figure{f})
		}
		(&table{out: &out}).print(group{c.layout, 1, []row{newRow("r", nil, c.goal)}}, []result{r})
		if !strings.HasSuffix(out.String(), want+" |\n") {
			t.Errorf("want a row that ends in %q:%s", want, &out)
		}
	}
}

func TestARowWithAFailedRoundShowsNoFigure(t *testing.T) {
	turns := 0
	steady := func(*cluster) ([]figure, error) { return []figure{millis("f", time.Second)}, nil }
	flaky := func(c *cluster) ([]figure, error) {
		if turns++; turns == 4 {
			return nil, io.EOF
		}
		return steady(c)
	}
	g := group{versus, 1, []row{newRow("flaky", flaky, under(2000)), newRow("steady", steady, under(2000))}}
	results, err := g.run(options{dir: t.TempDir(), rounds: 3})
	var out strings.Builder
	printed := table{out: &out}
	printed.print(g, results)
	const want = "---|\n| flaky | **Failed**: see the error at the end |  |  |  |  |  |\n" +
		"| steady | f | 1,000 ms | 1,000 ms | 1.00 (1.00 to 1.00) | under 2000 ms | yes |\n"
	if !errors.Is(err, io.EOF) || !strings.HasSuffix(out.String(), want) || printed.met != 1 || printed.judged != 2 {
		t.Errorf("the error is %v, and %d of %d goals are met:%s", err, printed.met, printed.judged, &out)
	}
}

func TestQuantiles(t *testing.T) {
	var times []time.Duration
	for i := range 2000 {
		times = append(times, time.Duration(2000-i))
	}
	for thousandths, want := range map[int]time.Duration{500: 1000, 990: 1980, 999: 1998, 1000: 2000} {
		if got := quantile(times, thousandths); got != want {
			t.Errorf("%d thousandths: %d, not %d", thousandths, got, want)
		}
	}
}
