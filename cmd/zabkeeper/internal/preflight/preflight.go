// Package preflight tells whether a server would start from a configuration. It
// writes, locks and listens on nothing, so it is safe beside a running server.
package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// The states of a Resource. Only the last stops a start.
const (
	usable   = "ok"
	inUse    = "in use" // By the server that is to be replaced.
	doubtful = "warning"
	unusable = "unusable"
)

// A Resource is a directory, a port or the server's id.
type Resource struct {
	State string `json:"state"`
	Name  string `json:"name"`
	Value string `json:"value"`
	Note  string `json:"note"`
}

func (r Resource) with(state, format string, args ...any) Resource {
	r.State, r.Note = state, fmt.Sprintf(format, args...)
	return r
}

// A Report is all that was found. It has no resources while a setting is refused.
type Report struct {
	Settings  []config.Finding `json:"settings"`
	Resources []Resource       `json:"resources"`
	Faults    int              `json:"faults"` // Each would stop the start.
	Doubts    int              `json:"doubts"` // Likely typos, unknown settings and warnings.
	Summary   string           `json:"summary"`
}

// Check takes what the server would be given.
func Check(ctx context.Context, file string, flags []string, getenv func(string) string) Report {
	r := Report{Resources: []Resource{}}
	var c *config.Config
	if c, r.Settings = config.Review(file, flags, getenv); c != nil {
		r.Resources = append(append([]Resource{identity(c)}, directories(c)...), ports(ctx, c)...)
		r.Resources = append(r.Resources, wayBack(c))
	}
	count := map[string]int{}
	for _, f := range r.Settings {
		count[f.Verdict]++
		remarked := f.Note != "" && (f.Verdict == "honoured" || f.Verdict == "no effect")
		// A copied server line whose id was not changed leaves a member out.
		if remarked || f.Verdict == "overridden" && strings.HasPrefix(f.Setting, "server.") {
			r.Doubts++
		}
	}
	for _, res := range r.Resources {
		count[res.State]++
	}
	r.Faults = count["refused"] + count[unusable]
	r.Doubts += count["typo"] + count["unknown"] + count[doubtful]
	switch {
	case c == nil:
		r.Summary = "ZabKeeper would not start. Mend what is refused and check again: the rest, directories and ports included, comes after it."
	case r.Faults > 0:
		r.Summary = "ZabKeeper would not start. Mend what is unusable."
	case count[inUse] > 0:
		r.Summary = "Nothing was found that would stop a start, once the running server has stopped."
	default:
		r.Summary = "Nothing was found that would stop a start."
	}
	if r.Faults == 0 && r.Doubts > 0 {
		r.Summary += fmt.Sprintf(" Lines worth a second look: %d.", r.Doubts)
	}
	return r
}

func identity(c *config.Config) Resource {
	if c.Standalone {
		return Resource{Name: "myid", Value: "-"}.with(usable, "the server is standalone")
	}
	r, role := Resource{Name: "myid", Value: fmt.Sprint(c.ID)}, "a voter"
	owners := map[string]quorum.ServerID{}
	for _, s := range c.Membership.Servers() {
		for _, addr := range slices.Concat(s.QuorumAddresses(), s.ElectionAddresses()) {
			if other, taken := owners[addr]; taken && other != s.ID {
				return r.with(doubtful, "server.%d and server.%d both have %s", other, s.ID, addr)
			}
			owners[addr] = s.ID
		}
	}
	if !c.Membership.IsVoter(c.ID) {
		role = "an observer"
	}
	return r.with(usable, "%s; members: %d, voters: %d", role, len(c.Membership.Servers()), len(c.Membership.Voters()))
}
