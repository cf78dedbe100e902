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

// These are the states of a Resource. Only unusable stops a start.
const (
	usable   = "ok"
	inUse    = "in use" // The server that is to be replaced holds it.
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

// A Report is all that was found. It has no values and no resources while a setting is refused.
type Report struct {
	Settings  []config.Finding `json:"settings"`
	Values    []config.Value   `json:"values"`
	Resources []Resource       `json:"resources"`
	Faults    int              `json:"faults"` // Each would stop the start.
	Doubts    int              `json:"doubts"` // Likely typos, unknown settings and warnings.
	Summary   string           `json:"summary"`
}

// Check takes the command line and the environment that the server would be given.
func Check(ctx context.Context, args []string, getenv func(string) string) Report {
	c, findings, values := config.Review(args, getenv)
	// The lists are never nil, so that JSON has [] for an empty list.
	r := Report{Settings: append([]config.Finding{}, findings...), Values: append([]config.Value{}, values...), Resources: []Resource{}}
	if c != nil {
		r.Resources = append(append([]Resource{identity(c)}, directories(c)...), ports(ctx, c)...)
		r.Resources = append(r.Resources, wayBack(c))
	}
	verdicts, states := map[config.Verdict]int{}, map[string]int{}
	for _, f := range r.Settings {
		verdicts[f.Verdict]++
		remarked := f.Note != "" && (f.Verdict == config.Honoured || f.Verdict == config.NoEffect)
		// An overridden server line was probably copied without changing its id, which leaves a member
		// out.
		if remarked || f.Verdict == config.Overridden && strings.HasPrefix(f.Setting, "server.") {
			r.Doubts++
		}
	}
	for _, res := range r.Resources {
		states[res.State]++
	}
	r.Faults = verdicts[config.Refused] + states[unusable]
	r.Doubts += verdicts[config.Typo] + verdicts[config.Unknown] + states[doubtful]
	switch {
	case c == nil:
		r.Summary = "ZabKeeper would not start. Mend what is refused and check again: the rest, directories and ports included, comes after it."
	case r.Faults > 0:
		r.Summary = "ZabKeeper would not start. Mend what is unusable."
	case states[inUse] > 0:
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
