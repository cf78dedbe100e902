// Package preflight tells whether a server would start from a configuration. It
// writes, locks and listens on nothing, so it is safe beside a running server.
package preflight

import (
	"context"
	"fmt"

	"github.com/zabkeeper/zabkeeper/server/config"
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
	}
	count := map[string]int{}
	for _, f := range r.Settings {
		if count[f.Verdict]++; f.Note != "" && (f.Verdict == "honoured" || f.Verdict == "no effect") {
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
	role := "a voter"
	if !c.Membership.IsVoter(c.ID) {
		role = "an observer"
	}
	return Resource{Name: "myid", Value: fmt.Sprint(c.ID)}.with(usable, "%s; members: %d, voters: %d", role, len(c.Membership.Servers()), len(c.Membership.Voters()))
}
