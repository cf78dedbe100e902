package changes

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server/control"
)

const (
	// ShownData is how many bytes of each value the table needs. It shows fewer, from where two values begin to differ.
	ShownData = 1024
	cellBytes = 32
)

var causes = map[control.Cause]string{
	control.CauseMulti: "in a multi", control.CauseClosed: "session closed", control.CauseExpired: "session expired or evicted",
	control.CauseContainer: "empty container", control.CauseTTL: "TTL over", control.CauseReaped: "container or TTL",
}

// Print writes the table, and says what it covers.
func Print(w io.Writer, h control.ZnodeHistory, q control.HistoryQuery) {
	if len(h.Changes) == 0 {
		fmt.Fprintln(w, "No change was found.")
	} else {
		printTable(w, h.Changes, q.Recursive)
		fmt.Fprintln(w)
	}
	since := "since " + h.Through
	if h.From.Zxid != "" {
		since = fmt.Sprintf("back to %s (%s)", h.From.Zxid, znode.Time(h.From.Time.UnixMilli()))
	}
	switch {
	case h.More && len(h.Changes) > 0:
		fmt.Fprintf(w, "There may be older changes: raise --limit, or add --until %s.\n", h.Changes[len(h.Changes)-1].Zxid)
	case h.More:
		fmt.Fprintln(w, "The subtree has too many changes to search them all: name a smaller one.")
	case h.Reach == control.ReachBeginning:
		fmt.Fprintf(w, "Server %d has searched the whole history, up to %s.\n", h.Server, h.Through)
	case h.Reach == control.ReachFiles:
		fmt.Fprintf(w, "The history reaches only %s, on server %d. Older txns are purged or lost.\n", since, h.Server)
	}
	for _, note := range h.Notes {
		fmt.Fprintln(w, strings.Map(printable, note))
	}
}

func printable(r rune) rune {
	if !strconv.IsPrint(r) {
		return '?'
	}
	return r
}

func printTable(w io.Writer, all []control.Change, withPaths bool) {
	withClients := slices.ContainsFunc(all, func(c control.Change) bool { return c.Member != nil })
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(zxid, time, change, path, session, address, identity, member, before, after string) {
		cells := []string{zxid, time, change}
		if withPaths {
			cells = append(cells, path)
		}
		if cells = append(cells, session); withClients {
			cells = append(cells, address, identity, member)
		}
		fmt.Fprintln(table, strings.Join(append(cells, before, after), "\t"))
	}
	row("ZXID", "TIME", "CHANGE", "PATH", "SESSION", "ADDRESS", "IDENTITY", "MEMBER", "BEFORE", "AFTER")
	for _, c := range all {
		address, member := cmp.Or(znode.Quoted(c.Address), "-"), "-"
		if c.Member != nil {
			member = strconv.FormatInt(*c.Member, 10)
		}
		if c.LastKnown {
			address, member = "("+address+")", "("+member+")"
		}
		before, after := values(c)
		row(c.Zxid, znode.Time(c.Time.UnixMilli()), kind(c), znode.Quoted(c.Path), cmp.Or(c.Session, "-"),
			address, znode.Identities(c.Identities), member, before, after)
	}
	table.Flush()
}

func kind(c control.Change) string {
	var details []string
	switch n := c.After; {
	case c.Type != "create" || n == nil:
	case n.EphemeralOwner != "":
		details = append(details, "ephemeral")
	case n.Container:
		details = append(details, "container")
	case n.TTL != 0:
		details = append(details, fmt.Sprintf("TTL %d ms", n.TTL))
	}
	if c.Cause != "" {
		details = append(details, cmp.Or(causes[c.Cause], znode.Quoted(string(c.Cause))))
	}
	if details == nil {
		return c.Type
	}
	return c.Type + " (" + strings.Join(details, ", ") + ")"
}

// values returns the cells for what a change replaced, and what it left.
func values(c control.Change) (before, after string) {
	if c.Type == "setACL" {
		return aclCell(c.Before), aclCell(c.After)
	}
	same := 0
	if c.Before != nil && c.After != nil {
		for same < min(len(c.Before.Data), len(c.After.Data)) && c.Before.Data[same] == c.After.Data[same] {
			same++
		}
	}
	skip := 0
	if same >= cellBytes && same < ShownData && same < max(c.Before.DataLength, c.After.DataLength) {
		skip = same - cellBytes/4
	}
	before, after = dataCell(c.Before, skip), dataCell(c.After, skip)
	switch c.Type {
	case "create":
		before = "-"
	case "delete":
		after = "-"
	}
	return before, after
}

func aclCell(n *control.PastZnode) string {
	if n == nil || n.ACL == nil {
		return "unknown"
	}
	return znode.Join(aclOf(n))
}

func dataCell(n *control.PastZnode, skip int) string {
	switch {
	case n == nil || n.DataLength < 0:
		return "unknown"
	case n.Data == nil:
		return "null"
	}
	end := min(len(n.Data), skip+cellBytes)
	cell := strconv.Quote(string(n.Data[skip:end]))
	if skip > 0 {
		cell = "..." + cell
	}
	if end < n.DataLength {
		cell += "..."
	}
	if end-skip < n.DataLength {
		cell += fmt.Sprintf(" (%d bytes)", n.DataLength)
	}
	return cell
}

// A History is a control.ZnodeHistory whose data and ACLs are written as the other commands write them.
type History struct {
	control.ZnodeHistory
	Changes []change `json:"changes"`
}

type change struct {
	control.Change
	Before *state `json:"before"`
	After  *state `json:"after"`
}

type state struct {
	znode.Data
	DataLength     *int        `json:"data_length"` // It and the version are null if the value is unknown.
	Cut            bool        `json:"cut,omitempty"`
	Version        *int32      `json:"version"`
	ACL            []znode.ACL `json:"acl"`
	EphemeralOwner string      `json:"ephemeral_owner,omitempty"`
	Container      bool        `json:"container,omitempty"`
	TTL            int64       `json:"ttl_ms,omitempty"`
}

// ForJSON returns what --json prints.
func ForJSON(h control.ZnodeHistory) History {
	all := History{h, make([]change, len(h.Changes))}
	for i, c := range h.Changes {
		all.Changes[i] = change{c, stateOf(c.Before), stateOf(c.After)}
	}
	return all
}

func stateOf(n *control.PastZnode) *state {
	if n == nil {
		return nil
	}
	s := &state{Data: znode.DataOf(n.Data), Cut: len(n.Data) < n.DataLength, ACL: aclOf(n), EphemeralOwner: n.EphemeralOwner, Container: n.Container, TTL: n.TTL}
	if n.DataLength >= 0 {
		s.DataLength, s.Version = &n.DataLength, &n.Version
	}
	return s
}
