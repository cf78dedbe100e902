package control

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file reads a lock from the names that the clients' recipes give their znodes. The server uses it on its tree, and
// the command line on a session with Apache.

// Znodes is a tree as one caller may read it. Its errors are an *Error with NoNode or NoAuth where that is the cause.
type Znodes interface {
	Stat(path string) (proto.Stat, error)
	Data(path string) ([]byte, error)
	Children(path string) ([]string, error)
}

const (
	// MaxLockChildren bounds the work of one OwnerQuery.
	MaxLockChildren = 100_000
	maxShownData    = 128
	sequenceDigits  = 10

	// A semaphore of Curator has these two children. One of kazoo has its leases as children, and its lock as a sibling.
	curatorLeases, curatorLock = "leases", "locks"
	kazooLockSuffix            = "-__lock__"
)

// kinds gives the meaning of what comes before a sequence number. The first that fits counts.
var kinds = []struct{ suffix, kind string }{
	{"__READ__", "read"}, {"__WRIT__", "write"}, {"-latch-", "leader"}, {"-lease-", "lease"}, // Curator
	{"__rlock__", "read"}, {"__lock__", "lock"}, // kazoo
	{"read-", "read"}, {"write-", "write"}, {"lock-", "lock"}, // ZooKeeper's manual. The last is also Curator's and go-zookeeper's.
}

var kazooLease = regexp.MustCompile(`^[0-9a-f]{32}$`)

// A child is what a name tells.
type child struct {
	name     string
	sequence int64  // -1 without one.
	kind     string // Empty unless it is one of kinds.
}

func parseChild(name string) child {
	c := child{name: name, sequence: -1}
	cut := len(name) - sequenceDigits
	if kazooLease.MatchString(name) { // It may end with ten digits by chance.
		c.kind = "lease"
	} else if sequence, err := strconv.ParseUint(name[max(cut, 0):], 10, 63); cut >= 0 && err == nil {
		c.sequence = int64(sequence)
		for _, k := range kinds {
			if strings.HasSuffix(name[:cut], k.suffix) {
				c.kind = k.kind
				break
			}
		}
	}
	return c
}

type contender struct {
	Contender
	sequence int64
	czxid    proto.Zxid
}

type lockReader struct {
	ctx   context.Context
	tree  Znodes
	now   time.Time
	limit int
	more  int
}

// ReadOwnership answers a query, but for the Clients.
func ReadOwnership(ctx context.Context, tree Znodes, q OwnerQuery, now time.Time) (Ownership, error) {
	o := Ownership{Path: q.Path, Contenders: []Contender{}, Unseen: []Unseen{}}
	r := lockReader{ctx: ctx, tree: tree, now: now, limit: min(cmp.Or(max(q.Limit, 0), DefaultContenders), MaxContenders)}
	all, err := r.read(q.Path)

	for _, c := range all[:min(len(all), r.limit)] {
		o.Contenders = append(o.Contenders, c.Contender)
	}
	o.More = r.more + len(all) - len(o.Contenders)
	return o, err
}

func (r *lockReader) read(top string) ([]contender, error) {
	stat, err := r.tree.Stat(top)
	if err != nil {
		return nil, err
	}
	if stat.EphemeralOwner != 0 {
		c := r.describe(top, stat)
		c.State, c.Kind = Owns, "ephemeral"
		return []contender{c}, nil
	}
	names, err := r.tree.Children(top)
	if err != nil {
		return nil, err
	}
	if len(names) <= 2 && slices.Contains(names, curatorLeases) {
		return r.semaphore(path.Join(top, curatorLeases), path.Join(top, curatorLock))
	}
	if slices.ContainsFunc(names, kazooLease.MatchString) {
		return r.semaphore(top, top+kazooLockSuffix)
	}
	return r.queue(top, names)
}

// semaphore lists the leases, and then the queue of the lock under which each is taken.
func (r *lockReader) semaphore(leasesPath, lockPath string) ([]contender, error) {
	var parts [2][]contender
	for i, parent := range []string{leasesPath, lockPath} {
		names, err := r.tree.Children(parent)
		if err == nil {
			parts[i], err = r.queue(parent, names)
		}
		if err != nil && !hasCode(err, NoNode) {
			return nil, err
		}
	}
	leases, waiting := parts[0], parts[1]
	for i := range waiting {
		waiting[i].State, waiting[i].Kind = Waits, "lease"
	}
	// Curator's first waiter has made its lease already, and keeps the lock until there are few enough.
	if last := len(leases) - 1; last >= 0 && len(waiting) > 0 && leases[last].sequence >= 0 &&
		leases[last].Session == waiting[0].Session && leases[last].czxid > waiting[0].czxid {
		leases = leases[:last]
	}
	return append(leases, waiting...), nil
}

// queue lists the sequential children in order or, if there are none, the other ephemerals.
func (r *lockReader) queue(parent string, names []string) ([]contender, error) {
	var sequential, others []child
	for _, name := range names {
		if c := parseChild(name); c.sequence >= 0 {
			sequential = append(sequential, c)
		} else {
			others = append(others, c)
		}
	}
	all, err := r.contenders(parent, sequential)
	if err == nil && len(all) == 0 {
		all, err = r.contenders(parent, others)
		if len(all) > 0 && all[0].Kind == "lease" { // The names of kazoo's are random.
			slices.SortStableFunc(all, func(a, b contender) int { return cmp.Compare(a.czxid, b.czxid) })
		}
	}
	// A reader waits only for earlier writers. Curator gives a writer's own read lock the same number.
	firstWriter := slices.IndexFunc(all, func(c contender) bool { return c.Kind != "read" })
	for i := range all {
		switch c := &all[i]; {
		case c.Kind == "ephemeral":
			c.State = Owns
		case c.Kind == "lease", c.sequence == all[0].sequence, c.Kind == "read" && (firstWriter < 0 || i < firstWriter):
			c.State = Holds
		default:
			c.State = Waits
		}
	}
	return all, err
}

func (r *lockReader) contenders(parent string, children []child) (all []contender, err error) {
	slices.SortFunc(children, func(a, b child) int {
		return cmp.Or(cmp.Compare(a.sequence, b.sequence), strings.Compare(a.name, b.name))
	})
	for i, child := range children {
		if len(all) == r.limit {
			r.more += len(children) - i
			break
		}
		if r.ctx.Err() != nil {
			return nil, context.Cause(r.ctx)
		}
		c := contender{Contender: Contender{Path: path.Join(parent, child.name), Unreadable: true}}
		switch stat, err := r.tree.Stat(c.Path); {
		case hasCode(err, NoNode):
			continue
		case hasCode(err, NoAuth):
		case err != nil:
			return nil, err
		case stat.EphemeralOwner == 0 && (child.kind == "" || child.sequence < 0): // A recipe would wait for any other for ever.
			continue
		default:
			c = r.describe(c.Path, stat)
		}
		if c.sequence, c.Kind = child.sequence, child.kind; c.Kind == "" && c.sequence >= 0 {
			c.Kind = "lock"
		} else if c.Kind == "" && c.Unreadable {
			continue
		}
		c.Kind = cmp.Or(c.Kind, "ephemeral")
		all = append(all, c)
	}
	return all, nil
}

func (r *lockReader) describe(path string, stat proto.Stat) contender {
	c := contender{czxid: stat.Czxid}
	c.Path, c.Created, c.AgeMs = path, time.UnixMilli(stat.Ctime).UTC(), max(0, r.now.UnixMilli()-stat.Ctime)
	if stat.EphemeralOwner != 0 {
		c.Session = stat.EphemeralOwner.String()
	}
	if stat.DataLength > 0 && stat.DataLength <= maxShownData {
		if data, _ := r.tree.Data(path); len(data) <= maxShownData && utf8.Valid(data) { // It may have gone or changed.
			c.Data = string(data)
		}
	}
	return c
}

func hasCode(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}
