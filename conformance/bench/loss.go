package main

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const (
	// Apache loses fewer leaders, because it takes 10 s to notice some of the losses.
	losses, apacheLosses = 15, 5
	// A lost member of a large tree takes seconds to come back.
	largeLosses = 10

	// hungDiskLimit is how long a row waits for a leader with a hung disk to be replaced. It is twice syncLimit.
	hungDiskLimit = 20 * time.Second
)

var errNoElection = errors.New("no new leader acknowledges a write")

// An outage is what the clients of the followers saw of one loss.
type outage struct {
	wait          time.Duration // The longest of any write.
	replaced      time.Duration // From the loss until a new leader had acknowledged a write to each client.
	clients, kept int
}

// losing measures what the followers' clients see when the leader is lost in the given way.
func losing(how harness.Loss) measure { return losingWith(0, how) }

// losingWith does the same while the servers hold so many znodes of the large tree.
func losingWith(znodes int, how harness.Loss) measure {
	return func(c *cluster) ([]figure, error) {
		if how == harness.HandedOver && c.kind != harness.ZabKeeper {
			return []figure{remark("", "no such command")}, nil
		}
		outages, err := c.loseLeaders(how, znodes)
		if err != nil {
			return nil, err
		}
		waits := durations(outages, func(o outage) time.Duration { return o.wait })
		return []figure{
			millis("longest wait of a write: worst of the losses", slices.Max(waits)),
			millis("their median", median(waits)),
			connectionsKept(outages),
		}, nil
	}
}

// measureHungDisk times the hand-over. Writes need not wait for it, because the followers are a quorum.
func measureHungDisk(c *cluster) ([]figure, error) {
	const worst, middle = "from a hung disk to a new leader: worst of the losses", "their median"
	outages, err := c.loseLeaders(harness.DiskHung, 0)
	var figures []figure
	switch {
	case errors.Is(err, errNoElection) && c.kind != harness.ZabKeeper:
		figures = []figure{remark(worst, "not in %v", hungDiskLimit), remark(middle, "")}
	case err != nil:
		return nil, err
	default:
		times := durations(outages, func(o outage) time.Duration { return o.replaced })
		figures = []figure{millis(worst, slices.Max(times)), millis(middle, median(times))}
	}
	waits := durations(outages, func(o outage) time.Duration { return o.wait })
	return append(figures, millis("longest wait of a write meanwhile", slices.Max(waits)), connectionsKept(outages)), nil
}

func durations(outages []outage, of func(outage) time.Duration) (all []time.Duration) {
	for _, o := range outages {
		all = append(all, of(o))
	}
	return all
}

func connectionsKept(outages []outage) figure {
	var kept, clients int
	for _, o := range outages {
		kept, clients = kept+o.kept, clients+o.clients
	}
	return remark("connections kept", "%d of %d", kept, clients)
}

// loseLeaders returns the outages up to and including one that fails.
func (c *cluster) loseLeaders(how harness.Loss, znodes int) (outages []outage, err error) {
	n, err := c.newNetwork(how)
	if err != nil {
		return nil, err
	}
	defer n.Close()
	own := &cluster{options: c.options, side: c.side, row: c.row, home: c.home, servers: n.Ensemble, znodes: map[tree]int{}}
	count := losses
	if c.kind != harness.ZabKeeper {
		count = apacheLosses
	}
	// Where Apache waits for a timer, it gains nothing from compiled code.
	if how == harness.Stopped || how == harness.Killed {
		err = own.heat()
	} else {
		err = own.serve()
	}
	if znodes > 0 && err == nil {
		count, err = largeLosses, own.grow(large, c.sized(znodes))
	}
	for len(outages) < c.shrunk(count) && err == nil {
		var o outage
		o, err = own.loseLeader(n, how)
		outages = append(outages, o)
	}
	return outages, errors.Join(err, own.reset())
}

// newNetwork lays out three servers. Proxies and a Disk cost time, so only the loss that needs them gets them.
func (c *cluster) newNetwork(how harness.Loss) (*harness.Network, error) {
	dir, err := os.MkdirTemp(c.home, "loss")
	if err != nil {
		return nil, err
	}
	cfg := config()
	switch how {
	case harness.CutOff:
		return harness.NewNetwork(dir, 3, 0, cfg)
	case harness.DiskHung:
		cfg.Disk = true
	case harness.HandedOver:
		cfg = harness.Administered(cfg)
	}
	e, err := harness.NewEnsemble(dir, 3, cfg)
	return &harness.Network{Ensemble: e}, err
}

// loseLeader takes a client of each follower through one loss, and then brings the lost server back.
func (c *cluster) loseLeader(n *harness.Network, how harness.Loss) (o outage, err error) {
	leader, err := n.Leader()
	if err != nil {
		return o, err
	}
	followers := n.Without(leader)
	var writers []*wiretest.Writer
	for i, s := range followers {
		w, err := wiretest.StartWriter(writing.inFlight, s.Addr, followers[1-i].Addr)
		if err == nil {
			defer func() { _ = w.Stop() }() // This is for an early return, which has an error of its own.
			err = w.AwaitWrites()
		}
		if err != nil {
			return o, err
		}
		writers = append(writers, w)
	}
	time.Sleep(c.runUp() * 2 / 3) // The server that was started last has code to compile.

	limit := harness.Patience
	if how == harness.DiskHung {
		limit = hungDiskLimit
	}
	epoch, began := writers[0].Tally().Epoch, time.Now()
	if err := n.Lose(leader, how); err != nil {
		return o, err
	}
	var late error
	for late == nil && slices.ContainsFunc(writers, func(w *wiretest.Writer) bool { return w.Tally().Epoch == epoch }) {
		time.Sleep(10 * time.Millisecond)
		if time.Since(began) > limit {
			late = errNoElection
		}
	}
	o.replaced = time.Since(began)
	for _, w := range writers {
		if err := errors.Join(w.AwaitWrites(), w.Stop()); err != nil {
			return o, err
		}
		tally := w.Tally()
		o.wait, o.clients = max(o.wait, tally.LongestWait), o.clients+1
		if tally.Reconnects == 0 {
			o.kept++
		}
	}
	if err := n.Regain(leader, how, c.kind); err != nil {
		return o, err
	}
	return o, late
}
