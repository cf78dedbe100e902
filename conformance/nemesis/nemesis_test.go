//go:build conformance

package nemesis

import (
	"flag"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

var (
	seed = flag.Uint64("seed", 1, "chooses the faults and the requests; 0 takes a random seed")
	soak = flag.Duration("soak", 0, "go on for this long, and watch the servers for growth")
)

// A plan is an ensemble and what is done to it.
type plan struct {
	name            string
	kinds           []harness.Kind
	observers       int // how many members, counted from the last
	observerMasters bool
	settings        []string

	workloads      func() map[string]workload
	faults         []fault
	faultsPerRound int
	quota          quota
	// spared is how many members, counted from the first, are never killed. Those members are watched for growth.
	spared int
}

func ordinaryPlan(name string, faults []fault, kinds ...harness.Kind) plan {
	workloads := func() map[string]workload {
		return map[string]workload{
			"register":        &register{},
			"synced-register": &register{sync: true, fresh: !slices.Contains(kinds, harness.Apache39)},
			"set":             &set{},
			"sequence":        &sequence{},
			"lock":            &lock{},
			"watches":         &watches{},
			"ephemerals":      &ephemerals{},
		}
	}
	return plan{name: name, kinds: kinds, workloads: workloads, faults: faults, faultsPerRound: 5, quota: ordinaryQuota()}
}

func TestNemesis(t *testing.T) {
	const z, a = harness.ZabKeeper, harness.Apache39
	three, five := ordinaryPlan("three", allFaults(), z, z, z), ordinaryPlan("five", allFaults(), z, z, z, z, z)
	mixed := ordinaryPlan("mixed", allFaults(), z, z, a)
	if *soak > 0 {
		lasting := ordinaryPlan("lasting", sparingFaults(), z, z, z)
		lasting.faultsPerRound, lasting.spared = 3, 2
		runAll(t, three, five, mixed, lasting)
		return
	}
	// On a busy machine, restarting a JVM for each kind of kill would take most of a short run.
	mixed.faults = slices.DeleteFunc(mixed.faults, func(f fault) bool {
		return strings.HasPrefix(f.name, "kill") && f.name != "kill all"
	})
	runAll(t, three, five, mixed)
}

func runAll(t *testing.T, plans ...plan) {
	for *seed == 0 {
		*seed = uint64(rand.Uint32())
	}
	t.Log("seed", *seed)
	if *soak > 0 {
		t.Parallel()
	}
	// The plans mostly wait, so they all run at once. t.Parallel would run only as many as there are cores.
	var running sync.WaitGroup
	for _, p := range plans {
		running.Go(func() { t.Run(p.name, p.run) })
	}
	running.Wait()
}

func (p plan) run(t *testing.T) {
	end := time.Now().Add(*soak)
	rng := rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(p.name)))))
	e := startEnsemble(t, p)
	// Apache 3.9.5 can fail to load its own snapshot if an ACL came into use while the snapshot was written. This znode
	// keeps its ACL in use for the whole run.
	e.write([]wire.Request{create("/" + hidden)}, wire.NodeExists)
	n := &nemesis{e, rng, e.members[:p.spared]}
	growth := newGrowth(e, n.spared, *soak)

	var total tally
	var deck []fault
	for number, dealt := 1, 0; dealt < len(p.faults) || !growth.hasEnough() || time.Now().Before(end); number++ {
		if len(deck) == 0 {
			deck = slices.Clone(p.faults)
			rng.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		hand := deck[:min(len(deck), p.faultsPerRound)]
		deck, dealt = deck[len(hand):], dealt+len(hand)
		for what, count := range n.play(number, p, hand).counts {
			total.add(what, count)
		}
		growth.sampleIfDue()
	}

	t.Log(&total)
	harness.Check(t, total.reaches(p.quota.run))
	for _, f := range p.faults {
		harness.Check(t, total.reaches(counts{f.name: 1}))
	}
	growth.check()
}

// play runs one round with these faults.
func (n *nemesis) play(number int, p plan, faults []fault) *tally {
	r := beginRound(n.ensemble, number, n.rng.Uint64(), p.workloads())
	defer r.abort()
	for i, f := range faults {
		// Sometimes skip this wait, so that the fault strikes while the ensemble still recovers from the last fault.
		if settles := n.rng.IntN(3) > 0; settles || i == 0 {
			n.settle()
			r.awaitProgress(p.quota.beforeFault)
		}
		n.linger(2 * tick)
		n.logf("round %d: %s", number, f.name)
		f.inflict(n)
		r.tally.add(f.name, 1)
	}
	n.settle()
	r.finish(p.quota.round)
	n.logf("round %d has passed", number)
	return &r.tally
}
