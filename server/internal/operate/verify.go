package operate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file compares the members' trees. It writes nothing, and no write waits for it.

const (
	maxFreezeRounds = 16
	maxDifferences  = 20     // For each member.
	maxListed       = 50_000 // About this many znodes are compared one by one.
)

// A comparison is one run of control.Verify.
type comparison struct {
	s        *Service
	call     *Call
	question treeQuestion
	members  []quorum.ServerID // Those that still take part.
	unseen   []control.Unseen
}

// Verify answers control.Verify. Callers take turns, since each takes a processor on every member.
func (s *Service) Verify(ctx context.Context, call *Call, _ struct{}) (v control.Verification, err error) {
	asker := treeAsker{s.Config.ID, call.Caller.Administers()}
	done, err := s.verifyTurns.take(ctx, asker.Administrator)
	if err != nil {
		return v, err
	}
	defer done()
	// A short value could be guessed from the digests, which are those of the word hash.
	readsAll, hashIsOpen := call.Caller.ReadsAll(), s.Config.Whitelist.Allows("hash")
	if !readsAll && !hashIsOpen {
		return v, control.Errorf(control.NoAuth, "to compare the trees needs the read permission on every znode, unless hash is in "+
			"4lw.commands.whitelist. Log in as the super user, whom DigestAuthenticationProvider.superDigest names")
	}
	c := comparison{s: s, call: call, question: treeQuestion{Asker: asker, Key: []byte(rand.Text())}, members: s.memberIDs(), unseen: []control.Unseen{}}
	defer func() { askEach(context.WithoutCancel(ctx), &c, askThaw, s.thawTree) }()
	if err := c.freeze(ctx); err != nil {
		return v, err
	}
	v = control.Verification{Trees: []control.Tree{}, Differences: []control.Difference{}}
	if sums := askEach(ctx, &c, askSums, s.sumTree); len(sums) > 0 {
		model := commonest(sums)
		// Unless this member has the tree that is compared, its ACLs say nothing about the caller's right to that.
		readsAll = call.Caller.Allows(nil, proto.PermRead) || slices.Contains(c.members, s.Config.ID) && call.Caller.ReadsAll()
		if v.Zxid = c.question.Zxid.String(); readsAll || hashIsOpen {
			v.Digests = model.Result.Digests
		}
		for _, a := range sums {
			v.Trees = append(v.Trees, control.Tree{
				ID: int64(a.ID), Znodes: a.Result.Znodes, Hash: fmt.Sprintf("%016x", a.Result.total()),
				Differs: a.Result.total() != model.Result.total(), SessionsDiffer: a.Result.Sessions != model.Result.Sessions,
			})
		}
		v.Unseen = slices.Clone(c.unseen) // A member that fails from here on has been compared all the same.
		if readsAll {
			v.Differences = append(v.Differences, c.findDifferences(ctx, model, sums)...)
		}
	} else {
		v.Unseen = c.unseen
	}
	slices.SortFunc(v.Unseen, func(a, b control.Unseen) int { return cmp.Compare(a.ID, b.ID) })
	return v, ctx.Err()
}

// askEach puts a question to those that take part. Whoever does not answer takes no further part.
func askEach[R any](ctx context.Context, c *comparison, question string, local func(context.Context, *Call, treeQuestion) (R, error)) []answer[R] {
	answers, unseen := askSome(ctx, c.s, c.call, c.members, question, local, c.question)
	for _, u := range unseen {
		if ctx.Err() == nil { // After an interrupt all must still be told to thaw.
			c.leaveOut(u)
		}
	}
	return answers
}

func (c *comparison) leaveOut(u control.Unseen) {
	c.unseen = append(c.unseen, u)
	c.members = slices.DeleteFunc(c.members, func(id quorum.ServerID) bool { return int64(id) == u.ID })
}

// freeze has all members freeze their trees at one zxid. An idle ensemble is there already. Under load it names a zxid
// that lies ahead: further ahead if a member had passed it, and less far if the writes have stopped short of it.
func (c *comparison) freeze(ctx context.Context) error {
	var margin proto.Zxid
	timesBehind := map[quorum.ServerID]int{}
	for range maxFreezeRounds {
		answers := askEach(ctx, c, askFreeze, c.s.freezeTree)
		if len(answers) == 0 || ctx.Err() != nil {
			return ctx.Err()
		}
		named := c.question.Zxid
		newest := slices.MaxFunc(answers, func(a, b answer[position]) int { return cmp.Compare(a.Result.Zxid, b.Result.Zxid) }).Result.Zxid
		for _, a := range answers {
			if a.Result.Zxid < named && newest >= named {
				if timesBehind[a.ID]++; timesBehind[a.ID] == 2 {
					c.leaveOut(control.Unseen{ID: int64(a.ID), Reason: "is too far behind"})
				}
			}
		}
		if !slices.ContainsFunc(answers, func(a answer[position]) bool { return timesBehind[a.ID] < 2 && a.Result != position{true, newest} }) {
			c.question.Zxid = newest
			return nil
		}
		if named != 0 && newest > named && newest.Epoch() == named.Epoch() {
			margin = 2 * (margin + newest - named)
		} else {
			margin = 0
		}
		c.question.Zxid = newest + margin
	}
	return errors.New("the members did not meet at one zxid; try again")
}

// commonest returns the tree that most members have. In a tie that is the leader's, which the others would be sent.
func commonest(sums []answer[*treeSums]) answer[*treeSums] {
	votes := map[uint64]int{}
	for _, a := range sums {
		votes[a.Result.total()] += 2
		if a.Result.Leads {
			votes[a.Result.total()]++
		}
	}
	return slices.MaxFunc(sums, func(a, b answer[*treeSums]) int { return votes[a.Result.total()] - votes[b.Result.total()] })
}

func (c *comparison) findDifferences(ctx context.Context, model answer[*treeSums], sums []answer[*treeSums]) (found []control.Difference) {
	for _, a := range sums {
		room := max(maxListed*bucketCount/int(max(a.Result.Znodes, model.Result.Znodes))/len(sums), 1)
		for bucket, sum := range &a.Result.Buckets {
			if sum != model.Result.Buckets[bucket] && room > 0 {
				c.question.Buckets, room = append(c.question.Buckets, bucket), room-1
			}
		}
	}
	if c.question.Buckets == nil {
		return nil
	}
	listings := askEach(ctx, c, askBuckets, c.s.listBuckets)
	at := slices.IndexFunc(listings, func(a answer[bucketListing]) bool { return a.ID == model.ID })
	for i := 0; at >= 0 && i < len(listings); i++ {
		found = append(found, differences(listings[i].ID, listings[at].Result, listings[i].Result)...)
	}
	return found
}

// inTreeOrder puts a znode's descendants before its next sibling.
func inTreeOrder(a, b string) int {
	return strings.Compare(strings.ReplaceAll(a, "/", "\x00"), strings.ReplaceAll(b, "/", "\x00"))
}

// differences returns the first ways in which a member's listing is not the model's.
func differences(id quorum.ServerID, model, other bucketListing) (found []control.Difference) {
	what := map[string][]string{}
	wanted := map[string]znodeSums{}
	for _, z := range model.Znodes {
		wanted[z.Path], what[z.Path] = z, []string{"missing"}
	}
	for _, z := range other.Znodes {
		if want, ok := wanted[z.Path]; !ok {
			what[z.Path] = []string{"extra"}
		} else if what[z.Path] = differingParts(want, z); want == z {
			delete(what, z.Path)
		}
	}
	for _, path := range slices.SortedFunc(maps.Keys(what), inTreeOrder) {
		if len(found) == maxDifferences || model.endsBefore(path) || other.endsBefore(path) {
			break
		}
		found = append(found, control.Difference{ID: int64(id), Path: cmp.Or(path, "/"), What: what[path]})
	}
	return found
}

func differingParts(a, b znodeSums) (parts []string) {
	for i, differs := range []bool{a.Data != b.Data, a.ACL != b.ACL, a.Stat != b.Stat} {
		if differs {
			parts = append(parts, []string{"data", "acl", "stat"}[i])
		}
	}
	return parts
}

func (l bucketListing) endsBefore(path string) bool {
	return l.Cut && inTreeOrder(l.Znodes[len(l.Znodes)-1].Path, path) < 0
}
