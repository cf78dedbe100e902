//go:build conformance

package differential

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	defaultRounds = 80

	// pairsFloor is the least number of (opcode, result) pairs that a whole test must reach.
	pairsFloor = 115

	// No session may expire while it is away.
	minTimeout = 300_000
	maxTimeout = 600_000
)

type configuration struct {
	name         string
	flags        []string
	quotaRounds  int // The percentage of rounds with quotas.
	enforceQuota bool
	eager        bool
}

var configurations = []configuration{
	{name: "defaults", quotaRounds: 20},
	{name: "extended", quotaRounds: 60, enforceQuota: true, flags: []string{
		"-Dzookeeper.extendedTypesEnabled=true",
		"-Dzookeeper.enforceQuota=true",
		"-Dzookeeper.DigestAuthenticationProvider.superDigest=" + digestOf(super),
	}},
	{name: "skipACL", quotaRounds: 10, flags: []string{"-Dzookeeper.skipACL=yes", "-Dzookeeper.extendedTypesEnabled=true"}},
	{name: "eager", quotaRounds: 10, eager: true, flags: []string{"-Dzookeeper.enableEagerACLCheck=true"}},
}

// deployment starts fresh servers of one kind.
type deployment func(t *testing.T, kind harness.Kind, cfg harness.Config) locator

func standalone(t *testing.T, kind harness.Kind, cfg harness.Config) locator {
	addr := harness.Serve(t, kind, cfg).Addr
	return func(int) string { return addr }
}

func TestStandaloneAgreesWithApache(t *testing.T) { compareWithApache(t, standalone) }

func compareWithApache(t *testing.T, deploy deployment) {
	first, last, ranged := strings.Cut(cmp.Or(os.Getenv("DIFFERENTIAL_SEEDS"), "1"), "-")
	if !ranged {
		last = first
	}
	from, to := number(t, "DIFFERENTIAL_SEEDS", first), number(t, "DIFFERENTIAL_SEEDS", last)
	rounds := number(t, "DIFFERENTIAL_ROUNDS", cmp.Or(os.Getenv("DIFFERENTIAL_ROUNDS"), strconv.Itoa(defaultRounds)))
	if from > to {
		t.Fatalf("DIFFERENTIAL_SEEDS: the range %d-%d is empty", from, to)
	}

	reached, runs := coverage{}, 0
	for seed := from; seed <= to; seed++ {
		for stream, config := range configurations {
			t.Run(fmt.Sprintf("%s/%d", config.name, seed), func(t *testing.T) {
				runs++
				r := &run{
					t: t, name: fmt.Sprintf("DIFFERENTIAL_SEEDS=%d, %s", seed, config.name), reached: reached,
					apache:    newSide(deploy(t, harness.Apache39, config.harness())),
					zabkeeper: newSide(deploy(t, harness.ZabKeeper, config.harness())),
					gen:       &generator{Rand: rand.New(rand.NewPCG(uint64(seed), uint64(stream))), config: config},
				}
				for n := range rounds {
					r.round(n)
				}
			})
		}
	}
	t.Log(reached)
	// A run that -run has narrowed, or that is shorter than usual, owes no coverage.
	whole := runs == (to-from+1)*len(configurations) && rounds >= defaultRounds
	if whole && !t.Failed() && reached.pairs() < pairsFloor {
		t.Errorf("reached %d (opcode, result) pairs, want at least %d", reached.pairs(), pairsFloor)
	}
}

func number(t *testing.T, name, text string) int {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

func (c configuration) harness() harness.Config {
	return harness.Config{
		Settings: []string{"forceSync=no", fmt.Sprint("minSessionTimeout=", minTimeout), fmt.Sprint("maxSessionTimeout=", maxTimeout)},
		// A reaper would take zxids at times of its own.
		Flags: append([]string{"-Dznode.container.checkIntervalMs=2000000000"}, c.flags...),
	}
}

// coverage counts the results of each opcode, and the events.
type coverage map[string]map[string]int

const events = "(events)"

func (c coverage) add(r wire.Reply) {
	op, result := r.Op.String(), r.Err.String()
	switch {
	case r.Event != 0:
		op, result = events, r.Event.String()
	case r.Err == wire.Unimplemented && r.Zxid == -1:
		op = "(unknown)"
	}
	if i := slices.IndexFunc(r.Items, func(item wire.Reply) bool { return item.Err != wire.OK }); i >= 0 {
		result = "item:" + r.Items[i].Err.String()
	}
	if c[op] == nil {
		c[op] = map[string]int{}
	}
	c[op][result]++
}

func (c coverage) pairs() int {
	n := 0
	for _, results := range c {
		n += len(results)
	}
	return n - len(c[events])
}

func (c coverage) String() string {
	var table strings.Builder
	total := 0
	for _, op := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&table, "\n%-21s", op)
		for _, result := range slices.Sorted(maps.Keys(c[op])) {
			fmt.Fprintf(&table, " %s=%d", result, c[op][result])
			total += c[op][result]
		}
	}
	return fmt.Sprintf("%d replies and events agree, in %d (opcode, result) pairs:%s", total, c.pairs(), &table)
}
