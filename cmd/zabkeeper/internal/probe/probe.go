// Package probe writes in a loop through one session, and records what that client notices of a fault.
package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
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
	path    string
	version int32
	epoch   int64
	conns   int // How many connections the client had at the last write.
}

// Start creates the znode, whose path is prefix and a sequence number.
func Start(c *client.Client, prefix string) (*Probe, error) {
	path, err := c.Create(prefix, nil, znode.World(proto.PermAll), proto.EphemeralSequential, 0)
	if err != nil {
		return nil, err
	}
	stat, err := c.Stat(path)
	if err != nil {
		return nil, err
	}
	_, conns := c.Connection()
	return &Probe{client: c, path: path, epoch: stat.Czxid.Epoch(), conns: conns}, nil
}

// Write makes one write. After a lost connection it tries again, until ctx ends.
func (p *Probe) Write(ctx context.Context) (Write, error) {
	began := time.Now()
	stat, err := p.set(ctx)
	w := Write{Waited: time.Since(began)}
	p.LongestWaitMs = max(p.LongestWaitMs, float64(w.Waited.Microseconds())/1000)
	_, conns := p.client.Connection()
	w.Disconnected = conns != p.conns || client.CauseOf(err) == client.ConnectionLoss
	if w.Disconnected {
		p.Disconnects++
	}
	if err != nil {
		return w, err
	}
	epoch := stat.Mzxid.Epoch()
	w.NewLeader = epoch != p.epoch
	if w.NewLeader {
		p.NewLeaders++
	}
	p.Writes++
	p.version, p.epoch, p.conns = stat.Version, epoch, conns
	return w, nil
}

func (p *Probe) set(ctx context.Context) (proto.Stat, error) {
	for inDoubt := int32(0); ; inDoubt++ { // An attempt whose reply was lost may have taken effect.
		stat, err := p.client.WithContext(ctx).Set(p.path, nil, -1)
		switch cause := client.CauseOf(err); {
		case err == nil && (stat.Version <= p.version || stat.Version > p.version+1+inDoubt):
			return stat, fmt.Errorf("%s has gone from version %d to %d: a write was lost or applied twice, or another client has changed the znode",
				p.path, p.version, stat.Version)
		case err == nil:
			return stat, nil
		case errors.Is(err, client.ErrSessionExpired), cause == client.NoNode:
			return stat, client.Because(client.ConnectionLoss, fmt.Errorf("the session has expired, or %s was deleted", p.path))
		case cause != client.ConnectionLoss && cause != client.Unreachable:
			return stat, err
		case ctx.Err() != nil:
			return stat, client.Because(client.ConnectionLoss, errors.New("the connection was lost, and no server has taken the session since"))
		}
	}
}
