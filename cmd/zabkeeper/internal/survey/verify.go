package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// This file compares the members' trees. ZabKeeper's members hash theirs anew. Apache offers only the word hash, which
// lists its digest at every 128th zxid.

// A Verification says whether the trees are equal.
type Verification struct {
	control.Verification
	ByDigest []DigestCheck `json:"by_digest"`
	Equal    *bool         `json:"equal"`    // Nil unless two members were compared.
	Complete bool          `json:"complete"` // Every member's whole tree was compared.
	Verdict  string        `json:"verdict"`
}

// A DigestCheck compares a member by the word hash.
type DigestCheck struct {
	ID      int64  `json:"id"`
	Zxid    string `json:"zxid"`
	Differs bool   `json:"differs"`
}

// Verify compares the trees of the members in a report.
func (a Asker) Verify(ctx context.Context, r *Report, progress func(control.Progress)) (*Verification, error) {
	v := &Verification{ByDigest: []DigestCheck{}}
	v.Trees, v.Differences = []control.Tree{}, []control.Difference{}
	if len(r.tellers) > 0 {
		c := client.Control{Target: a.target(a.Login, r.tellers...), Progress: progress}
		if err := c.Call(ctx, control.Verify, nil, &v.Verification); err != nil {
			return nil, err
		}
	}
	told := v.Unseen
	v.Unseen = []control.Unseen{}
	model := v.Digests
	for _, m := range r.leaderFirst() {
		if m.ID == nil || !*m.InMembership || slices.ContainsFunc(v.Trees, func(t control.Tree) bool { return t.ID == int64(*m.ID) }) {
			continue
		}
		u := control.Unseen{ID: int64(*m.ID), Reason: "does not answer"}
		if i := slices.IndexFunc(told, func(other control.Unseen) bool { return other.ID == u.ID }); i >= 0 {
			u = told[i]
		}
		if m.Details == nil && m.Implementation != "" {
			var check DigestCheck
			digests, err := a.digests(ctx, m.Address)
			if err == nil && model == nil && len(v.Trees) == 0 {
				model = digests
			}
			if err == nil {
				check, err = compareDigests(u.ID, model, digests)
			}
			if err == nil {
				v.ByDigest = append(v.ByDigest, check)
				continue
			}
			u.Reason, u.Lacks = fmt.Sprintf("can be compared only by its digests, but %v", err), true
		}
		v.Unseen = append(v.Unseen, u)
	}
	v.Digests = nil
	v.judge(r.Membership == nil && len(r.Members) == 1 && r.Members[0].Role == standalone)
	return v, ctx.Err()
}

func (r *Report) leaderFirst() []*Member {
	rank := func(m *Member) int { return map[bool]int{true: 0, false: 1}[m.Role == leader] }
	return slices.SortedStableFunc(slices.Values(r.Members), func(a, b *Member) int { return rank(a) - rank(b) })
}

func (a Asker) digests(ctx context.Context, addr string) (map[string]int64, error) {
	answer, err := a.ask(ctx, addr, "hash")
	if err != nil && !errors.Is(err, word.ErrEmpty) {
		return nil, err
	}
	digests := map[string]int64{}
	for key, value := range word.Fields(answer, ": ") {
		zxid, zxidErr := strconv.ParseUint(key, 16, 64)
		if sum, err := strconv.ParseInt(value, 10, 64); err == nil && zxidErr == nil {
			digests[proto.Zxid(zxid).String()] = sum
		}
	}
	return digests, nil
}

// compareDigests compares at the latest zxid that both list.
func compareDigests(id int64, model, digests map[string]int64) (DigestCheck, error) {
	latestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(b, a)) }
	for _, zxid := range slices.SortedFunc(maps.Keys(digests), latestFirst) {
		if want, ok := model[zxid]; ok {
			return DigestCheck{id, zxid, want != digests[zxid]}, nil
		}
	}
	return DigestCheck{}, errors.New("it has none in common with the others; one is kept for every 128th txn, unless digest.enabled is false")
}

func (v *Verification) judge(isStandalone bool) {
	var differing []string
	for _, t := range v.Trees {
		if t.Differs {
			differing = append(differing, fmt.Sprint("server ", t.ID))
		}
	}
	for _, check := range v.ByDigest {
		if check.Differs {
			differing = append(differing, fmt.Sprint("server ", check.ID))
		}
	}
	compared := len(v.Trees) + len(v.ByDigest)
	v.Complete = len(v.Unseen)+len(v.ByDigest) == 0 && compared > 0
	switch {
	case isStandalone || v.Complete && compared == 1:
		v.Equal, v.Verdict = new(true), "There is only one server, so there is nothing to compare."
	case compared < 2:
		v.Verdict = "Fewer than two trees could be compared."
	case differing != nil && len(differing)*2 >= compared:
		v.Equal, v.Verdict = new(false), fmt.Sprintf("The trees are NOT equal: see %s. No majority shows which is right.", strings.Join(differing, " and "))
	case differing != nil:
		v.Equal, v.Verdict = new(false), fmt.Sprintf("The trees are NOT equal: most members disagree with %s.", strings.Join(differing, " and "))
	case v.Complete:
		v.Equal, v.Verdict = new(true), fmt.Sprintf("The trees of all %d members are equal at %s.", compared, v.Zxid)
	default:
		v.Equal, v.Verdict = new(true), fmt.Sprintf("The trees of %d of %d members are equal, as far as they were compared.", compared, compared+len(v.Unseen))
	}
}
