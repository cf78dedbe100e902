// Package probe writes in a loop through one session, and records what that client notices of a fault.
package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Totals are what the client has seen so far.
type Totals struct {
	Writes        int     `json:"writes"`
	NewLeaders    int     `json:"new_leaders"`
	Disconnects   int     `json:"disconnects"`
	LongestWaitMs float64 `json:"longest_wait_ms"`
}

// A Write is one that has been acknowledged.
type Write struct {
	Waited       time.Duration // Since the first attempt.
	NewLeader    bool          // Its epoch is later than that of the write before.
	Disconnected bool          // It went through another connection than the write before.
}

// A Probe sets one ephemeral znode again and again. Each write must raise its version by exactly one, which
// fails if an acknowledged write has been lost, or if one has been applied twice.
type Probe struct {
	Totals
	client  *client.Client
	route   *Route
	path    string
	version int32
	epoch   int64
	dials   int
}

// Start creates the znode, whose path is prefix and a sequence number. The client must have dialed through route.
func Start(c *client.Client, route *Route, prefix string) (*Probe, error) {
	path, err := c.Create(prefix, nil, zk.FlagEphemeral|zk.FlagSequence, zk.WorldACL(zk.PermAll))
	if err != nil {
		return nil, client.Explain(prefix, err)
	}
	_, stat, err := c.Exists(path)
	if err != nil {
		return nil, client.Explain(path, err)
	}
	_, dials := route.Last()
	return &Probe{client: c, route: route, path: path, epoch: proto.Zxid(stat.Czxid).Epoch(), dials: dials}, nil
}

// Write makes one write. After a lost connection it tries again, until ctx ends.
func (p *Probe) Write(ctx context.Context) (Write, error) {
	began := time.Now()
	stat, err := p.set(ctx)
	w := Write{Waited: time.Since(began)}
	p.LongestWaitMs = max(p.LongestWaitMs, float64(w.Waited.Microseconds())/1000)
	_, dials := p.route.Last()
	w.Disconnected = dials != p.dials || client.CauseOf(err) == client.ConnectionLoss
	if w.Disconnected {
		p.Disconnects++
	}
	if err != nil {
		return w, err
	}
	epoch := proto.Zxid(stat.Mzxid).Epoch()
	w.NewLeader = epoch != p.epoch
	if w.NewLeader {
		p.NewLeaders++
	}
	p.Writes++
	p.version, p.epoch, p.dials = stat.Version, epoch, dials
	return w, nil
}

func (p *Probe) set(ctx context.Context) (*zk.Stat, error) {
	for inDoubt := int32(0); ; inDoubt++ { // An attempt whose reply was lost may have taken effect.
		stat, err := p.client.Set(p.path, nil, -1)
		explained := client.Explain(p.path, err)
		switch cause := client.CauseOf(explained); {
		case err == nil && (stat.Version <= p.version || stat.Version > p.version+1+inDoubt):
			return nil, fmt.Errorf("%s has gone from version %d to %d: a write was lost or applied twice, or another client has changed the znode",
				p.path, p.version, stat.Version)
		case err == nil:
			return stat, nil
		case errors.Is(err, zk.ErrSessionExpired), cause == client.NoNode:
			return nil, client.Because(client.ConnectionLoss, fmt.Errorf("the session has expired, or %s was deleted", p.path))
		case cause != client.ConnectionLoss && cause != client.Unreachable:
			return nil, explained
		case ctx.Err() != nil:
			return nil, client.Because(client.ConnectionLoss, errors.New("the connection was lost, and no server has taken the session since"))
		}
	}
}
