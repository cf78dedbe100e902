//go:build conformance

package nemesis

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A gauge is a metric of a process that must not grow from round to round. The slack allows for a change of role and
// for the timing of the garbage collector.
type gauge struct {
	metric string
	slack  float64
}

func gauges() []gauge {
	return []gauge{
		{"go_goroutines", 8},
		{"process_open_fds", 4},
		{"go_memstats_next_gc_bytes", 24 << 20}, // This follows the live heap, without the garbage.
		{"process_resident_memory_bytes", 32 << 20},
		{"watch_count", 0},
	}
}

// leastSamples is enough for two samples in each quarter of a run.
const leastSamples, mostSamples = 8, 16

// growth samples the gauges of the members that are never killed, between rounds.
type growth struct {
	*ensemble
	usages   map[*member]usage
	samples  int
	interval time.Duration
	began    time.Time
}

func newGrowth(e *ensemble, watched []*member, duration time.Duration) *growth {
	g := &growth{ensemble: e, usages: map[*member]usage{}, interval: duration / mostSamples, began: time.Now()}
	for _, m := range watched {
		g.usages[m] = usage{}
	}
	return g
}

func (g *growth) hasEnough() bool { return len(g.usages) == 0 || g.samples >= leastSamples }

func (g *growth) sampleIfDue() {
	if len(g.usages) == 0 || time.Since(g.began) < time.Duration(g.samples)*g.interval {
		return
	}
	// A member keeps up to 16 MiB of recent txns in memory, and has none after a SNAP. Samples can be compared only if
	// that memory is full, so fill it first.
	const size, total = 16 << 10, 17 << 20
	g.write(slices.Repeat([]wire.Request{wire.SetData("/", make([]byte, size))}, total/size), wire.OK)
	g.settle()
	for m, u := range g.usages {
		harness.Check(g.t, u.sample(m))
	}
	g.samples++
}

func (g *growth) check() {
	for m, u := range g.usages {
		g.t.Logf("member %v, by quarters of the run:%v", m, u)
		for gauge, values := range u {
			if err := gauge.check(values); err != nil {
				g.t.Errorf("member %v: %v", m, err)
			}
		}
	}
}

// usage is the values of each gauge in one process.
type usage map[gauge][]float64

func (u usage) sample(m *member) error {
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + m.MetricsAddr + "/metrics")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	for _, g := range gauges() {
		_, rest, _ := strings.Cut(string(page), "\n"+g.metric+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("%s of member %v: %w", g.metric, m, err)
		}
		u[g] = append(u[g], value)
	}
	return nil
}

func quarter(values []float64, i int) []float64 {
	return values[i*len(values)/4 : (i+1)*len(values)/4]
}

// check fails if every value in the last quarter of the run is above every value in the second quarter, by more than
// the slack. The first quarter is for warming up.
func (g gauge) check(values []float64) error {
	if len(values) < leastSamples {
		return fmt.Errorf("too few samples of %s: %d", g.metric, len(values))
	}
	if early, late := slices.Max(quarter(values, 1)), slices.Min(quarter(values, 3)); late > early+g.slack {
		return fmt.Errorf("%s has grown from at most %.0f to at least %.0f", g.metric, early, late)
	}
	return nil
}

// String gives the range of each gauge in each quarter.
func (u usage) String() (text string) {
	for _, g := range gauges() {
		text += "\n" + g.metric
		for i := range 4 {
			part := quarter(u[g], i)
			text += fmt.Sprintf("  %.0f-%.0f", slices.Min(part), slices.Max(part))
		}
	}
	return text
}

func TestGrowthChecker(t *testing.T) {
	g := gauge{"things", 2}
	wantVerdict(t, "steady", g.check([]float64{9, 9, 9, 9, 9, 9, 11, 11}), "")
	wantVerdict(t, "warming up", g.check([]float64{1, 5, 9, 9, 9, 9, 9, 9}), "")
	wantVerdict(t, "a peak", g.check([]float64{9, 9, 9, 9, 9, 9, 9, 50}), "")
	wantVerdict(t, "a leak", g.check([]float64{1, 2, 3, 4, 5, 6, 7, 8}), "has grown")
	wantVerdict(t, "a short life", g.check([]float64{9, 9}), "too few")
}
