package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const perSecond = "/s"

// A figure is one measured number. Less is better, unless it is a rate.
type figure struct {
	name  string
	value float64
	unit  string
	cpu   float64 // The servers' CPU time per operation in microseconds, or 0.
	text  string  // If set, it is shown in place of the value. A figure without a unit is not judged.
}

func seconds(name string, d time.Duration) figure {
	return figure{name: name, value: d.Seconds(), unit: " s"}
}

func millis(name string, d time.Duration) figure {
	return figure{name: name, value: d.Seconds() * 1e3, unit: " ms"}
}

func mebibytes(name string, bytes int) figure {
	return figure{name: name, value: float64(bytes) / (1 << 20), unit: " MiB"}
}

func microsEach(name string, d time.Duration, items int) figure {
	return figure{name: name, value: d.Seconds() * 1e6 / float64(items), unit: " µs"}
}

func bytesEach(name string, bytes, items int) figure {
	return figure{name: name, value: float64(bytes) / float64(items), unit: " B"}
}

func remark(name, format string, args ...any) figure {
	return figure{name: name, text: sprintf(format, args...)}
}

// sprintf groups digits in threes.
func sprintf(format string, args ...any) string {
	return message.NewPrinter(language.English).Sprintf(format, args...)
}

// number shows at least three digits.
func number(v float64) string {
	switch size := math.Abs(v); {
	case size >= 100 || size == 0:
		return sprintf("%.0f", v)
	case size >= 10:
		return sprintf("%.1f", v)
	case size >= 1:
		return sprintf("%.2f", v)
	default:
		return sprintf("%.3f", v)
	}
}

func (f figure) String() string {
	switch {
	case f.unit == "" || f.text != "":
		return f.text
	case f.cpu > 0:
		return fmt.Sprintf("%s%s (%s µs CPU)", number(f.value), f.unit, number(f.cpu))
	default:
		return number(f.value) + f.unit
	}
}

// A series is one figure in each round.
type series []figure

// median returns the median. Of two values in the middle it takes the worse.
func (s series) median() figure {
	return at(slices.SortedFunc(slices.Values(s), func(a, b figure) int {
		if a.unit == perSecond {
			a, b = b, a
		}
		return cmp.Compare(a.value, b.value)
	}), len(s)/2)
}

// A goal has one of its fields set, or none.
type goal struct {
	times  float64 // ZabKeeper must be at least this many times better than Apache, or keep this share of a rate.
	growth float64 // An item's cost may grow by at most this factor with the size.
	under  float64 // A bound on ZabKeeper's own figure.
}

func times(n float64) goal  { return goal{times: n} }
func growth(n float64) goal { return goal{growth: n} }
func under(n float64) goal  { return goal{under: n} }

// judge returns the goal in words, and yes or no if there is enough data to decide. A ratio of 0 means unknown.
func (g goal) judge(own figure, ratio float64) (wording, verdict string) {
	var met bool
	known := ratio > 0
	switch {
	case g.times == 1:
		wording, met = "ahead", ratio > 1
	case g.times > 0:
		wording, met = fmt.Sprint(g.times, " times"), ratio >= g.times
	case g.growth > 0:
		wording, met = fmt.Sprint("at most ", g.growth), ratio <= g.growth
	case g.under > 0 && own.unit != "":
		wording, met, known = fmt.Sprint("under ", g.under, own.unit), own.value < g.under, true
	default:
		return "", ""
	}
	switch {
	case !known:
		return wording, ""
	case met:
		return wording, "yes"
	default:
		return wording, "**no**"
	}
}

// table prints Markdown, with a new heading whenever the layout changes.
type table struct {
	out         io.Writer
	layout      layout
	met, judged int
}

func (t *table) line(cells ...string) { fmt.Fprintf(t.out, "| %s |\n", strings.Join(cells, " | ")) }

func (t *table) print(g group, results []result) {
	columns := map[layout][]string{
		versus:  {"Row", "Figure", "Apache", "ZabKeeper", "Times better", "Reach", "Met"},
		tenfold: {"Row", "Figure", "1x", "10x", "Growth", "Reach", "Met"},
		alone:   {"Row", "Figure", "ZabKeeper", "Reach", "Met"},
	}[g.layout]
	if t.layout != g.layout {
		t.layout = g.layout
		fmt.Fprintln(t.out)
		t.line(columns...)
		fmt.Fprintln(t.out, strings.Repeat("|---", len(columns))+"|")
	}
	for i, r := range g.rows {
		if results[i].failed { // The rounds that are left may be just those that went well, so none is shown.
			t.judged += len(r.goals)
			cells := make([]string, len(columns))
			cells[0], cells[1] = r.name, "**Failed**: see the error at the end"
			t.line(cells...)
			continue
		}
		left, right := results[i].sides[0], results[i].sides[1]
		for n := range max(len(left), len(right)) {
			t.figure(r.name, at(left, n), at(right, n), at(r.goals, n))
		}
	}
}

// ratio is 0 if it is unknown.
func (t *table) ratio(left, right figure) float64 {
	switch {
	case left.value <= 0 || right.value <= 0:
		return 0
	case t.layout == versus && right.unit != perSecond:
		return left.value / right.value
	default:
		return right.value / left.value
	}
}

// spread gives the range of the rounds' own ratios, if there are several.
func (t *table) spread(left, right series) string {
	if len(left) < 2 || len(left) != len(right) {
		return ""
	}
	var ratios []float64
	for i := range left {
		ratios = append(ratios, t.ratio(left[i], right[i]))
	}
	return sprintf(" (%.2f to %.2f)", slices.Min(ratios), slices.Max(ratios))
}

func (t *table) figure(row string, lefts, rights series, g goal) {
	left, right := lefts.median(), rights.median()
	cells := []string{row, cmp.Or(right.name, left.name), left.String()}
	own, ratio := left, 0.0
	if t.layout != alone {
		shown := ""
		own, ratio = right, t.ratio(left, right)
		if ratio > 0 {
			shown = sprintf("%.2f", ratio) + t.spread(lefts, rights)
		}
		cells = append(cells, right.String(), shown)
	}
	wording, verdict := g.judge(own, ratio)
	if verdict != "" {
		t.judged++
	}
	if verdict == "yes" {
		t.met++
	}
	t.line(append(cells, wording, verdict)...)
}

// at returns the element at an index, or the zero value if the index is past the end.
func at[T any](list []T, i int) (item T) {
	if i < len(list) {
		return list[i]
	}
	return item
}
