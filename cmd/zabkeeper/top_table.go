package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/packets"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// This file prints a sample of top for people.

func (r *loadReport) print(w io.Writer, order string) {
	var notes strings.Builder
	if r.Load == nil {
		notes.WriteString("Not seen: paths, reads, bytes, events and identities, since no member is ZabKeeper.\n")
	} else {
		r.printLoad(w, order)
		if !r.Administrator {
			notes.WriteString(onlyAdministratorsSee)
		}
		if printUnseen(&notes, r.Unseen); len(r.Unseen) > 0 {
			notes.WriteString("Of the clients there, the rates have only the writes.\n")
		}
	}
	if r.Apache != nil {
		if r.Load != nil {
			fmt.Fprintln(w)
		}
		printPackets(w, &notes, r.Apache)
	}
	if notes.Len() > 0 {
		fmt.Fprint(w, "\n", notes.String())
	}
}

func (r *loadReport) printLoad(w io.Writer, order string) {
	how := map[bool]string{true: "counted exactly", false: "estimated from a sample"}[r.Exact]
	fmt.Fprintf(w, "Per second in the %v up to %s UTC, by %s, %s.\n", time.Duration(r.WindowMs)*time.Millisecond, r.Time.Format(time.TimeOnly), order, how)
	members := ratesTable("OPENED", "MEMBER")
	for _, m := range r.Members {
		members.add(rateCells(m.Rates, short(m.Opened), m.ID)...)
	}
	if len(r.Members) > 1 {
		members.add(rateCells(r.Total, short(r.Total.Opened), "all")...)
	}
	paths := ratesTable("PATH")
	for _, p := range r.Paths {
		paths.add(rateCells(p.Rates, znode.Quoted(p.Path)+map[bool]string{true: " and below"}[p.Below])...)
	}
	clients := ratesTable("OPENED", "HOST", "IDENTITY")
	for _, c := range r.Clients {
		clients.add(rateCells(c.Rates, short(c.Opened), c.Host, znode.Identities(c.Identities))...)
	}
	members.numbers, clients.numbers = members.numbers+1, clients.numbers+1
	sessions := ratesTable("SESSION", "MEMBER", "ADDRESS", "IDENTITY")
	for _, s := range r.Sessions {
		sessions.add(rateCells(s.Rates, s.Session+map[bool]string{true: " ended"}[s.Ended], s.Member, s.Address, znode.Identities(s.Identities))...)
	}
	members.print(w)
	for _, t := range []figures{paths, clients, sessions} {
		if len(t.rows) > 0 {
			fmt.Fprintln(w)
			t.print(w)
		}
	}
	if len(r.Earlier) > 0 {
		printEarlier(w, r.Earlier)
	}
}

// printEarlier shows totals, since an average over five minutes would make a burst look harmless.
func printEarlier(w io.Writer, earlier []control.SessionLoad) {
	fmt.Fprintln(w, "\nIn all in the last 5 minutes, of sessions that are quiet now:")
	table := ratesTable("SESSION", "QUIET FOR", "MEMBER", "ADDRESS", "IDENTITY")
	for _, s := range earlier {
		const seconds = control.MaxWindowMs / 1000
		total := control.Rates{Reads: s.Reads * seconds, Writes: s.Writes * seconds, Refused: s.Refused * seconds, Bytes: s.Bytes * seconds, Events: s.Events * seconds}
		quiet := time.Duration(s.IdleMs/1000) * time.Second
		table.add(rateCells(total, s.Session+map[bool]string{true: " ended"}[s.Ended], quiet, s.Member, s.Address, znode.Identities(s.Identities))...)
	}
	table.print(w)
}

func ratesTable(more ...string) figures {
	return figures{numbers: 5, least: 6, header: append([]string{"READS", "WRITES", "REFUSED", "BYTES", "EVENTS"}, more...)}
}

func rateCells(r control.Rates, more ...any) []any {
	return append([]any{short(r.Reads), short(r.Writes), short(r.Refused), short(r.Bytes), short(r.Events)}, more...)
}

// short writes a rate in at most five characters.
func short(rate float64) string {
	switch {
	case rate == 0:
		return "0"
	case rate < 0.05:
		return "<0.1"
	case rate < 9.95:
		return strconv.FormatFloat(rate, 'f', 1, 64)
	case rate < 9999.5:
		return strconv.FormatFloat(rate, 'f', 0, 64)
	}
	units := "kMGT"
	for rate /= 1000; rate >= 999.5 && len(units) > 1; rate /= 1000 {
		units = units[1:]
	}
	if rate < 99.95 {
		return strconv.FormatFloat(rate, 'f', 1, 64) + units[:1]
	}
	return strconv.FormatFloat(rate, 'f', 0, 64) + units[:1]
}

func printPackets(w, notes io.Writer, l *packets.Load) {
	fmt.Fprintf(w, "Apache's requests and pings per second, in the last %v.", (time.Duration(l.WindowMs) * time.Millisecond).Round(100*time.Millisecond))
	if l.Txns != nil {
		fmt.Fprintf(w, " The ensemble's txns per second: %s.", short(*l.Txns))
	}
	fmt.Fprintln(w)
	members := figures{numbers: 1, header: []string{"PACKETS", "MEMBER"}}
	for _, m := range l.Members {
		if m.Packets == nil {
			fmt.Fprintf(notes, "Not seen: the load on %s (%s).\n", plain(m.Address), plain(m.Error))
			continue
		}
		if members.add(short(*m.Packets), m.Address); m.Error != "" {
			fmt.Fprintf(notes, "Not seen: the sessions on %s (%s).\n", plain(m.Address), plain(m.Error))
		}
	}
	hosts := figures{numbers: 2, header: []string{"PACKETS", "SESSIONS", "HOST"}}
	for _, h := range l.Hosts {
		hosts.add(short(h.Packets), h.Sessions, h.Host)
	}
	sessions := figures{numbers: 1, header: []string{"PACKETS", "SESSION", "MEMBER", "ADDRESS"}}
	for _, s := range l.Sessions {
		sessions.add(short(s.Packets), s.Session, s.Member, s.Address)
	}
	members.print(w)
	for _, t := range []figures{hosts, sessions} {
		if len(t.rows) > 0 {
			fmt.Fprintln(w)
			t.print(w)
		}
	}
}
