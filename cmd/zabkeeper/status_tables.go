package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/survey"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// This file prints the parts of status that follow the table of members.

func printElections(out io.Writer, elections []control.Election) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nELECTION\tAGO\tTOOK\tEPOCH\tLEADER\tCAUSE")
	for _, e := range elections {
		leader := fmt.Sprint(e.Leader)
		if e.PreviousLeader != nil {
			leader = fmt.Sprint(*e.PreviousLeader, " -> ", e.Leader)
		}
		fmt.Fprintf(table, "%s\t%v\t%d ms\t%d\t%s\t%s (server %d: %s)\n",
			znode.Time(e.At.UnixMilli()), survey.Span(e.AgoMs), e.TookMs, e.Epoch, leader, plain(e.Cause), e.Witness, plain(e.Detail))
	}
	table.Flush()
}

func printLatency(out io.Writer, found survey.Report) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nID\tFSYNCS\tFSYNC P50/P99\tWORST FSYNC\tHANGING\tREAD P50/P99\tWRITE P50/P99\tROUND TRIP")
	var notes []string
	for _, m := range found.Members {
		count, syncs, worst, hanging, reads, writes, roundTrip := "-", "-", "-", "-", "-", "-", "-"
		if m.Link != nil && m.Link.RoundTripMs != nil {
			roundTrip = fmt.Sprintf("%.1f ms to %d", *m.Link.RoundTripMs, m.Link.Master)
		}
		if own := m.Details; own != nil {
			count, syncs, hanging = fmt.Sprint(own.Disk.Syncs.Count), medianAndTail(own.Disk.Syncs), "no"
			reads, writes = medianAndTail(own.Reads), medianAndTail(own.Writes)
			if own.Disk.Syncs.Count > 0 {
				worst = fmt.Sprintf("%.1f ms, %v ago", own.Disk.Syncs.MaxMs, survey.Span(own.Disk.WorstAgoMs))
			}
			if own.Disk.Hanging {
				hanging = fmt.Sprintf("for %d ms", own.Disk.BusyMs)
			}
			notes = append(notes, slowSyncNote(m.Name(), own.Disk.Slow)...)
		} else if m.FsyncTotals != nil {
			count, worst = fmt.Sprint(m.FsyncTotals.Count), fmt.Sprintf("%.0f ms", m.FsyncTotals.MaxMs)
			notes = append(notes, fmt.Sprintf("The fsyncs of %s are those of its mntr, since its start.", m.Name()))
		} else if m.Implementation != "" { // The table of members says why nothing is known of the others.
			notes = append(notes, fmt.Sprintf("Not seen: the disk of %s. Apache and 0.1 tell of it only if they serve, and mntr is in 4lw.commands.whitelist.", m.Name()))
		}
		fmt.Fprintln(table, strings.Join([]string{orDash(m.ID), count, syncs, worst, hanging, reads, writes, roundTrip}, "\t"))
	}
	table.Flush()
	fmt.Fprintln(out, "\nThe fsyncs are those of the last 15 minutes.")
	for _, note := range notes {
		fmt.Fprintln(out, plain(note))
	}
}

func medianAndTail(t control.Timings) string {
	if t.Count == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f/%.1f ms", t.P50Ms, t.P99Ms)
}

func slowSyncNote(server string, slow []control.SlowSync) []string {
	var each []string
	for _, sync := range slow {
		each = append(each, fmt.Sprintf("%.0f ms, %v ago", sync.TookMs, survey.Span(sync.AgoMs)))
	}
	if each == nil {
		return nil
	}
	return []string{fmt.Sprintf("The last slow fsyncs of %s: %s.", server, strings.Join(each, "; "))}
}

func printVerification(out io.Writer, v *survey.Verification) {
	verdict := map[bool]string{false: "equal", true: "DIFFERS"}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nID\tAT ZXID\tZNODES\tHASH\tTREE")
	for _, t := range v.Trees {
		fmt.Fprintf(table, "%d\t%s\t%d\t%s\t%s\n", t.ID, plain(v.Zxid), t.Znodes, plain(t.Hash), verdict[t.Differs])
	}
	for _, check := range v.ByDigest {
		fmt.Fprintf(table, "%d\t%s\t-\t-\t%s by its digest\n", check.ID, check.Zxid, verdict[check.Differs])
	}
	table.Flush()
	fmt.Fprintln(out)
	for _, t := range v.Trees {
		if t.SessionsDiffer {
			fmt.Fprintf(out, "Server %d has other sessions.\n", t.ID)
		}
	}
	for _, d := range v.Differences {
		what := strings.Join(d.What, ", ")
		phrase := cmp.Or(map[string]string{"missing": "lacks", "extra": "should not have"}[what], "differs in "+plain(what)+" at")
		fmt.Fprintf(out, "Server %d %s %s\n", d.ID, phrase, plain(d.Path))
	}
	if len(v.ByDigest) > 0 {
		fmt.Fprintln(out, "A digest does not cover ACLs, sessions, quotas or the txns after its zxid.")
	}
	printUnseen(out, v.Unseen)
	fmt.Fprintln(out, plain(v.Verdict))
}
