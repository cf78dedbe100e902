package pod

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/reconfig"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/survey"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file takes members out of the ensemble before their pods are stopped.

const (
	// limitPath holds the Size of the latest scale-down. The pods that it removes still have the old size in their
	// files, and would otherwise join again. Its parent is the one znode under which a stranger can create and delete nothing.
	limitPath = "/zookeeper/config/resize"
	// limitLife is long enough for the new file to arrive. After that the file alone counts, so the ensemble grows
	// back by itself if the upgrade was given up, and a limit in a restored backup means nothing.
	limitLife = 15 * time.Minute
	// courtesyWait is the time for a Resize that shrinks nothing, whose failure must not hold up an upgrade.
	courtesyWait = 10 * time.Second
)

// A Resize prepares an ensemble for a new size.
type Resize struct {
	Layout
	Target   func() (client.Target, error)
	To       Size
	SizeFile string // The size that the pods have now. It is missing before the first install.
	Wait     time.Duration
	Say      func(sentence string)
}

// Run removes the members beyond the new size, one at a time. Pods that are to be added do that themselves.
func (r Resize) Run(ctx context.Context) error {
	if err := r.Check(); err != nil {
		return err
	}
	if err := r.holds(r.To); err != nil {
		return err
	}
	from, err := r.readSize(r.SizeFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if r.To.Replicas >= from.Replicas && r.To.Observers >= from.Observers {
		hasSurplus, err := r.allow(ctx)
		if err != nil {
			r.Say(fmt.Sprintf("The ensemble was not checked. No pod is to go, so that holds nothing up. The cause: %v", err))
		}
		if !hasSurplus {
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, r.Wait)
	defer cancel()
	isLimited := false
	for said := ""; ; time.Sleep(interval) {
		switch err := r.shrink(ctx, &isLimited); {
		case err == nil, errors.Is(err, errStatic):
			return err
		case ctx.Err() != nil:
			return fmt.Errorf("the pods must not be stopped, since they may still be members: %s", cmp.Or(said, err.Error()))
		case err.Error() != said:
			said = err.Error()
			r.Say("Waiting: " + said)
		}
	}
}

var errStatic = errors.New("the ensemble cannot shrink while a member has reconfigEnabled=false")

// survey fails unless the ensemble serves. It reads the credentials each time, since a Secret may be changing.
func (r Resize) survey(ctx context.Context) (t client.Target, report survey.Report, err error) {
	if t, err = r.Target(); err != nil {
		return t, report, err
	}
	if report = reconfig.Survey(ctx, t); report.Membership == nil || !report.Serving {
		err = errors.New(report.Summary)
	}
	return t, report, err
}

// allow raises the limit of an earlier scale-down. It does not delete it, since pods beyond the new size may still be
// running. It reports whether the membership is larger than the file has said, and so has to shrink after all.
func (r Resize) allow(ctx context.Context) (hasSurplus bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, min(r.Wait, courtesyWait))
	defer cancel()
	t, report, err := r.survey(ctx)
	if err != nil || len(r.surplus(report.Membership, r.To)) > 0 {
		return err == nil, err
	}
	return false, inSession(ctx, t, func(c *client.Client) error {
		data, _, err := c.Get(limitPath)
		switch {
		case client.CodeOf(err) == proto.NoNode:
			return nil
		case err == nil && !bytes.Equal(data, r.limit()):
			_, err = c.Set(limitPath, r.limit(), -1)
		}
		return err
	})
}

func (r Resize) limit() []byte {
	return fmt.Appendf(nil, `{"replicas":%d,"observers":%d}`, r.To.Replicas, r.To.Observers)
}

func (r Resize) shrink(ctx context.Context, isLimited *bool) error {
	for {
		t, report, err := r.survey(ctx)
		if err != nil {
			return err
		}
		switch id, found := r.nextToGo(report); {
		case slices.ContainsFunc(report.Members, func(m *survey.Member) bool { return m.Details != nil && !m.Details.ReconfigEnabled }):
			return errStatic
		case !*isLimited:
			if err := inSession(ctx, t, r.setLimit); err != nil {
				return err
			}
			*isLimited = true
		case !found:
			r.Say(fmt.Sprintf("The voters are %v. The other pods may stop.", report.Membership.Voters()))
			return nil
		default:
			if _, err := reconfig.Apply(ctx, t, reconfig.Change{Kind: reconfig.Remove, ID: id}, false, callTimeout); err != nil {
				return err
			}
			r.Say(fmt.Sprintf("Server %d is removed.", id))
		}
	}
}

// nextToGo takes those that are down first, which can only help the quorum, and the leader last, which saves handovers.
func (r Resize) nextToGo(report survey.Report) (id quorum.ServerID, found bool) {
	ids := r.surplus(report.Membership, r.To)
	if len(ids) == 0 {
		return 0, false
	}
	rank := func(id quorum.ServerID) int {
		switch {
		case !follows(report, id):
			return 0
		case slices.ContainsFunc(report.Members, func(m *survey.Member) bool { return m.Role == "leader" && m.ID != nil && *m.ID == id }):
			return 2
		}
		return 1
	}
	return slices.MinFunc(ids, func(a, b quorum.ServerID) int { return rank(a) - rank(b) }), true
}

// surplus lists the members that an ensemble of that size does not have, the highest first.
func (l Layout) surplus(m *quorum.Membership, size Size) (ids []quorum.ServerID) {
	for _, s := range slices.Backward(m.Servers()) {
		if l.isSurplus(s, size) {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

func follows(report survey.Report, id quorum.ServerID) bool {
	return slices.ContainsFunc(report.Members, func(m *survey.Member) bool { return m.ID != nil && *m.ID == id && m.Follows() })
}

// setLimit also gives the membership a new version, by a reconfig that changes nothing. A pod reads the version before
// the limit, and joins only if the version is still the same. So one that has missed the limit has joined by now, or fails.
func (r Resize) setLimit(c *client.Client) error {
	_, err := c.Set(limitPath, r.limit(), -1)
	if client.CodeOf(err) == proto.NoNode {
		_, err = c.Create(limitPath, r.limit(), znode.World(proto.PermRead), proto.Persistent, 0)
	}
	if err != nil {
		return err
	}
	text, err := c.Config()
	if err != nil {
		return err
	}
	m, err := quorum.Parse(text)
	if err != nil {
		return err
	}
	_, err = c.Reconfig([]string{m.Servers()[0].String()}, nil, m.Version())
	return err
}

// checkLimit returns an error if a recent scale-down has left out the pod with that index.
func checkLimit(c *client.Client, index int, observer bool) error {
	if err := c.Sync(limitPath); err != nil {
		return err
	}
	data, stat, err := c.Get(limitPath)
	if client.CodeOf(err) == proto.NoNode {
		return nil
	} else if err != nil {
		return err
	}
	return limitAllows(data, time.Since(time.UnixMilli(stat.Mtime)), index, observer)
}

func limitAllows(data []byte, age time.Duration, index int, observer bool) error {
	var limit Size
	if json.Unmarshal(data, &limit) == nil && age.Abs() < limitLife && index >= limit.of(observer) {
		return fmt.Errorf("a scale-down to %d has left this pod out; it joins if it is still wanted %v after that, or once the super user deletes %s",
			limit.of(observer), limitLife, limitPath)
	}
	return nil
}
