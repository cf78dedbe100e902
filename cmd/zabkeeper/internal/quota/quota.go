// Package quota reads and writes quotas as zkCli.sh does. A quota on /p is two znodes under /zookeeper/quota/p. A client
// writes the limits in one, and the server keeps the usage in the other.
package quota

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const (
	root       = znode.System + "/quota"
	limitsName = "/zookeeper_limits"
	statsName  = "/zookeeper_stats"
)

// A Quota is the limits on a subtree, and its usage. A field is nil if it is not set.
type Quota struct {
	Path      string `json:"path"`
	Count     *int64 `json:"count"` // It includes the top znode.
	SoftCount *int64 `json:"soft_count"`
	HardCount *int64 `json:"hard_count"`
	Bytes     *int64 `json:"bytes"`
	SoftBytes *int64 `json:"soft_bytes"`
	HardBytes *int64 `json:"hard_bytes"`
	// Exceeded is "hard" or "soft" if the usage is above such a limit.
	Exceeded string `json:"exceeded,omitempty"`
}

func quotaOf(path string, limits, usage Values) Quota {
	q := Quota{
		Path: path, Count: usage.get(Count), SoftCount: limits.get(Count), HardCount: limits.get(HardCount),
		Bytes: usage.get(Bytes), SoftBytes: limits.get(Bytes), HardBytes: limits.get(HardBytes),
	}
	over := func(used, limit *int64) bool { return used != nil && limit != nil && *used > *limit }
	switch {
	case over(q.Count, q.HardCount) || over(q.Bytes, q.HardBytes):
		q.Exceeded = "hard"
	case over(q.Count, q.SoftCount) || over(q.Bytes, q.SoftBytes):
		q.Exceeded = "soft"
	}
	return q
}

// Quotas takes a user's paths. The quotas' own znodes are outside any chroot.
type Quotas struct {
	user, server *client.Client
}

// Of returns the Quotas of a session's ensemble, as of now.
func Of(c *client.Client) (Quotas, error) { return Quotas{c, c.Unrooted()}, c.Sync("/") }

func (qs Quotas) dir(path string) string {
	return strings.TrimSuffix(root+qs.user.ServerPath(path), "/")
}

// stored is the content of a quota's znodes. Each Values is nil if its znode is missing.
type stored struct {
	limits, usage Values
	version       int32 // Of the limits.
}

func (qs Quotas) read(path string) (s stored, err error) {
	data, stat, err := qs.server.Get(qs.dir(path) + limitsName)
	if err == nil {
		s.limits, s.version = parseValues(data), stat.Version
	} else if client.CauseOf(err) != client.NoNode {
		return s, err
	}
	if data, _, err = qs.server.Get(qs.dir(path) + statsName); err == nil {
		s.usage = parseValues(data)
	} else if client.CauseOf(err) != client.NoNode {
		return s, err
	}
	return s, nil
}

// mustRead is read for a path that is expected to have a quota.
func (qs Quotas) mustRead(path string) (stored, error) {
	s, err := qs.read(path)
	if err != nil || s.limits != nil {
		return s, err
	}
	err = fmt.Errorf("%s has no quota", path)
	if above, _ := qs.above(path); above != "" {
		err = fmt.Errorf("%w of its own, and counts against that of %s", err, above)
	}
	return s, client.Because(client.NoNode, err)
}

// Get returns the quota on a path.
func (qs Quotas) Get(path string) (Quota, error) {
	s, err := qs.mustRead(path)
	return quotaOf(path, s.limits, s.usage), err
}

// above names the ancestor of a path that has a quota, or returns "".
func (qs Quotas) above(below string) (string, error) {
	for dir := path.Dir(qs.dir(below)); len(dir) > len(root); dir = path.Dir(dir) {
		if exists, _, err := qs.server.Exists(dir + limitsName); err != nil {
			return "", err
		} else if exists {
			name, inside := qs.user.UserPath(dir[len(root):])
			if !inside {
				name += " (outside the chroot)"
			}
			return name, nil
		}
	}
	return "", nil
}

// within returns the paths at or below top that have a quota, in order.
func (qs Quotas) within(ctx context.Context, top string, bar *progress.Bar) (paths []string, err error) {
	levels, err := qs.server.Levels(ctx, qs.dir(top), bar)
	if client.CauseOf(err) == client.NoNode {
		return nil, nil
	}
	for _, node := range slices.Concat(levels...) {
		if limited, ok := strings.CutSuffix(node[len(root):], limitsName); ok && limited != "" {
			limited, _ = qs.user.UserPath(limited)
			paths = append(paths, limited)
		}
	}
	slices.Sort(paths)
	return paths, err
}

// List returns the quotas at or below top, in order of path.
func (qs Quotas) List(ctx context.Context, top string, bar *progress.Bar) ([]Quota, error) {
	paths, err := qs.within(ctx, top, bar)
	if err != nil {
		return nil, err
	}
	found := make([]Quota, len(paths))
	bar.Items("reading", len(paths))
	err = client.Each(ctx, len(paths), bar, func(i int) error {
		s, err := qs.read(paths[i])
		if s.limits != nil {
			found[i] = quotaOf(paths[i], s.limits, s.usage)
		}
		return err
	})
	return slices.DeleteFunc(found, func(q Quota) bool { return q.Path == "" }), err
}

// Set gives a znode these limits, and keeps its other ones. It returns the quota as it then is.
func (qs Quotas) Set(ctx context.Context, path string, limits Values, dryRun bool) (Quota, error) {
	s, err := qs.read(path)
	if err != nil {
		return Quota{}, err
	}
	if err := qs.checkPlace(ctx, path); err != nil {
		return Quota{}, err
	}
	return qs.write(path, s, limits, dryRun)
}

// checkPlace refuses a quota inside or around another, because a server counts a znode only against the nearest.
func (qs Quotas) checkPlace(ctx context.Context, path string) error {
	whole := qs.user.ServerPath(path)
	if whole == "/" || znode.Within(whole, znode.System) || strings.Contains(whole+"/", limitsName+"/") || strings.Contains(whole+"/", statsName+"/") {
		return fmt.Errorf("%s cannot have a quota", whole)
	}
	if _, err := qs.user.Stat(path); err != nil && client.CauseOf(err) != client.NoAuth { // A server refuses only for a znode that exists.
		return err
	}
	if above, err := qs.above(path); err != nil {
		return err
	} else if above != "" {
		return fmt.Errorf("%s is below %s, which has a quota, and quotas cannot be nested", path, above)
	}
	paths, err := qs.within(ctx, path, nil)
	if at := slices.IndexFunc(paths, func(other string) bool { return other != path }); at >= 0 {
		return fmt.Errorf("%s is above %s, which has a quota, and quotas cannot be nested", path, paths[at])
	}
	return err
}

// write makes both znodes in one multi, since a server ignores limits that have no usage beside them.
func (qs Quotas) write(path string, s stored, changes Values, dryRun bool) (Quota, error) {
	limits := maps.Clone(s.limits)
	if limits == nil {
		limits = Values{HardCount: None, HardBytes: None}
	}
	maps.Copy(limits, changes)
	if dryRun {
		return quotaOf(path, limits, s.usage), nil
	}
	dir, open := qs.dir(path), znode.World(proto.PermAll)
	ops := []client.Op{client.SetOp(dir+limitsName, limits.text(), s.version)}
	if s.limits == nil {
		if err := qs.server.MakeParents(dir+limitsName, open); err != nil {
			return Quota{}, err
		}
		ops[0] = client.CreateOp(dir+limitsName, limits.text(), open, proto.Persistent, 0)
	}
	if s.usage == nil { // The server counts the subtree when this znode is created.
		ops = append(ops, client.CreateOp(dir+statsName, Values{Count: 0, Bytes: 0}.text(), open, proto.Persistent, 0))
	}
	if err := qs.server.Multi(ops...); err != nil {
		return Quota{}, err
	}
	return qs.Get(path)
}

// Unset removes some limits of a quota, whose usage is still counted afterwards. It returns the quota as it then is.
func (qs Quotas) Unset(path string, keys []string, dryRun bool) (Quota, error) {
	s, err := qs.mustRead(path)
	if err != nil {
		return Quota{}, err
	}
	changes := Values{}
	for _, key := range keys {
		changes[key] = None
	}
	return qs.write(path, s, changes, dryRun)
}

// Delete removes a quota, and returns it as it was. Its znode need not exist any more.
func (qs Quotas) Delete(limited string, dryRun bool) (Quota, error) {
	s, err := qs.mustRead(limited)
	was := quotaOf(limited, s.limits, s.usage)
	if err != nil || dryRun {
		return was, err
	}
	dir := qs.dir(limited)
	ops := []client.Op{client.DeleteOp(dir+limitsName, s.version)}
	if s.usage != nil {
		ops = append(ops, client.DeleteOp(dir+statsName, -1))
	}
	if err := qs.server.Multi(ops...); err != nil {
		return was, err
	}
	for dir != root && qs.server.Delete(dir, -1) == nil { // This fails at the first znode that leads to another quota.
		dir = path.Dir(dir)
	}
	return was, nil
}
