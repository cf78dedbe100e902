package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// This file prints sessions and their clients.

const lastConnectionNote = "(In brackets): the session's last known connection, which has ended."

// footnotes are printed once each.
type footnotes []string

func (f *footnotes) add(note string) {
	if !slices.Contains(*f, note) {
		*f = append(*f, note)
	}
}

func (f *footnotes) print(w io.Writer) {
	for _, note := range *f {
		fmt.Fprintln(w, note)
	}
}

// clientCells returns the columns ADDRESS, IDENTITY and MEMBER.
func clientCells(c *control.Client) string {
	if c == nil {
		return "-\t-\t-"
	}
	format := "%s\t%s\t%d"
	if c.Disconnected {
		format = "(%s)\t%s\t(%d)"
	}
	return fmt.Sprintf(format, plain(c.Address), znode.Identities(c.Identities), c.Member)
}

// ageText keeps the two largest units.
func ageText(ms *int64) string {
	if ms == nil {
		return "-"
	}
	switch age := time.Duration(*ms) * time.Millisecond; {
	case age < time.Hour:
		return age.Truncate(time.Second).String()
	case age < 24*time.Hour:
		return strings.TrimSuffix(age.Truncate(time.Minute).String(), "0s")
	default:
		return fmt.Sprintf("%dd%dh", age/(24*time.Hour), age/time.Hour%24)
	}
}

func printSessionRows(w io.Writer, sessions []control.LiveSession) {
	var notes footnotes
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SESSION\tSTATE\tADDRESS\tIDENTITY\tMEMBER\tAGE\tTIMEOUT\tEPHEMERALS\tWATCHES")
	for _, s := range sessions {
		state, timeout := plain(s.State), "-"
		if s.Local {
			state += ",local"
		}
		if s.TimeoutMs > 0 {
			timeout = (time.Duration(s.TimeoutMs) * time.Millisecond).String()
		}
		if s.Client != nil && s.Client.Disconnected {
			notes.add(lastConnectionNote)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			plain(s.Session), state, clientCells(s.Client), ageText(s.AgeMs), timeout, orDash(s.Ephemerals), orDash(s.Watches))
	}
	_ = table.Flush() // The caller's Flush reports any error.
	notes.print(w)
}

func printEvicted(w io.Writer, e control.Evicted) {
	printSessionRows(w, []control.LiveSession{e.LiveSession})
	verb := map[bool]string{false: "Would delete", true: "Deleted"}[e.Closed]
	for _, path := range e.Paths {
		fmt.Fprintf(w, "%s %s\n", verb, plain(path))
	}
	if e.Ephemerals != nil && *e.Ephemerals > len(e.Paths) {
		fmt.Fprintf(w, "%s %d that are not listed\n", verb, *e.Ephemerals-len(e.Paths))
	}
	if e.Closed {
		fmt.Fprintf(w, "Closed session %s. Its client will be told that it has expired.\n", plain(e.Session))
	} else {
		fmt.Fprintf(w, "Would close session %s. Nothing has changed.\n", plain(e.Session))
	}
	printStale(w, e.Stale)
}

func printStale(w io.Writer, stale bool) {
	if stale {
		fmt.Fprintf(w, "Beware: %s.\n", control.StaleCause)
	}
}
