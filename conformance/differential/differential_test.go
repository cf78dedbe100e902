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
	// The session timeout is long, so that no session expires while it is disconnected.
	minTimeout = 300_000
	maxTimeout = 600_000
)

type configuration struct {
	name            string
	flags, settings []string
	ensemble        bool
	quotaRounds     int // The percentage of rounds with quotas.
	enforceQuota    bool
	eager           bool
	local           bool // Sessions start as local ones.
}

var extendedFlags = []string{
	"-Dzookeeper.extendedTypesEnabled=true",
	"-Dzookeeper.enforceQuota=true",
	"-Dzookeeper.DigestAuthenticationProvider.superDigest=" + wire.Digest(super),
}

const eagerFlag = "-Dzookeeper.enableEagerACLCheck=true"

// suite is the runs of one seed.
type suite struct {
	configurations []configuration
	rounds         int
	pairsFloor     int // the least number of (opcode, result) pairs that the runs must reach
}

func TestStandaloneAgreesWithApache(t *testing.T) {
	suite{rounds: 80, pairsFloor: 115, configurations: []configuration{
		{name: "defaults", quotaRounds: 20},
		{name: "extended", quotaRounds: 60, enforceQuota: true, flags: extendedFlags},
		{name: "skipACL", quotaRounds: 10, flags: []string{"-Dzookeeper.skipACL=yes", "-Dzookeeper.extendedTypesEnabled=true"}},
		{name: "eager", quotaRounds: 10, eager: true, flags: []string{eagerFlag}},
	}}.compareWithApache(t)
}

func TestEnsembleAgreesWithApache(t *testing.T) {
	suite{rounds: 20, pairsFloor: 125, configurations: []configuration{
		{name: "extended", ensemble: true, quotaRounds: 40, enforceQuota: true, flags: extendedFlags},
		{name: "eager", ensemble: true, quotaRounds: 10, eager: true, flags: []string{eagerFlag}},
		{name: "upgrading", ensemble: true, local: true, settings: []string{"localSessionsEnabled=true", "localSessionsUpgradingEnabled=true"}},
		{name: "local", ensemble: true, local: true, settings: []string{"localSessionsEnabled=true"}},
	}}.compareWithApache(t)
}

func (s suite) compareWithApache(t *testing.T) {
	first, last, ranged := strings.Cut(cmp.Or(os.Getenv("DIFFERENTIAL_SEEDS"), "1"), "-")
	if !ranged {
		last = first
	}
	from, to := number(t, "DIFFERENTIAL_SEEDS", first), number(t, "DIFFERENTIAL_SEEDS", last)
	rounds := number(t, "DIFFERENTIAL_ROUNDS", cmp.Or(os.Getenv("DIFFERENTIAL_ROUNDS"), strconv.Itoa(s.rounds)))
	if from > to {
		t.Fatalf("DIFFERENTIAL_SEEDS: the range %d-%d is empty", from, to)
	}

	reached, runs := coverage{}, 0
	for seed := from; seed <= to; seed++ {
		for stream, config := range s.configurations {
			t.Run(fmt.Sprintf("%s/%d", config.name, seed), func(t *testing.T) {
				runs++
				r := &run{
					t: t, name: fmt.Sprintf("DIFFERENTIAL_SEEDS=%d, %s", seed, config.name), reached: reached,
					apache:    newSide(deploy(t, harness.Apache39, config)),
					zabkeeper: newSide(deploy(t, harness.ZabKeeper, config)),
					gen:       &generator{Rand: rand.New(rand.NewPCG(uint64(seed), uint64(stream))), config: config},
				}
				r.play(rounds)
			})
		}
	}
	t.Log(reached)
	// The floor on coverage does not apply if -run has selected only some runs, or if the runs are
	// shorter than usual.
	whole := runs == (to-from+1)*len(s.configurations) && rounds >= s.rounds
	if whole && !t.Failed() && reached.pairs() < s.pairsFloor {
		t.Errorf("reached %d (opcode, result) pairs, want at least %d", reached.pairs(), s.pairsFloor)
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
		Settings: append([]string{
			"forceSync=no", fmt.Sprint("minSessionTimeout=", minTimeout), fmt.Sprint("maxSessionTimeout=", maxTimeout),
		}, c.settings...),
		// Deleting empty containers would use zxids at unpredictable times.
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
	case r.Zxid == 0 && (r.Err == wire.NoAuth || r.Err == wire.InvalidACL):
		result = "eager:" + result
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
