package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/cons"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// sessionOrders give the figure by which each --sort puts the largest first.
var sessionOrders = map[string]func(*control.LiveSession) int64{
	"id":         func(*control.LiveSession) int64 { return 0 },
	"age":        func(s *control.LiveSession) int64 { return figureOf(s.AgeMs) },
	"ephemerals": func(s *control.LiveSession) int64 { return figureOf(s.Ephemerals) },
	"watches":    func(s *control.LiveSession) int64 { return figureOf(s.Watches) },
}

func figureOf[T int | int64](n *T) int64 {
	if n == nil {
		return -1
	}
	return int64(*n)
}

// A sessionChoice is the flags that choose what is listed.
type sessionChoice struct {
	match, order string
	member       int64
	limit        uint
}

// chosenSessions is the output of sessions.
type chosenSessions struct {
	control.SessionList
	Total    int `json:"total"`
	Matching int `json:"matching"`
}

func sessionsCommand() *cobra.Command {
	var flags serverFlags
	var choice sessionChoice
	cmd := &cobra.Command{
		Use:   "sessions",
		Short: "List every session of the ensemble, or close one",
		Long: `List every session of the ensemble, also the local ones and those that have no connection. Only an administrator may.

Anyone can claim any digest user name. The fingerprint after the # differs if the password does, and whoami shows yours.`,
		Example: "  zabkeeper sessions\n  zabkeeper sessions --sort watches --limit 10\n  zabkeeper sessions --match 10.0.0.7: --json",
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
			if sessionOrders[choice.order] == nil {
				return fmt.Errorf("--sort takes id, age, ephemerals or watches, not %q", choice.order)
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.control(cmd, func(ctx context.Context, c *client.Control) error {
				list, err := findSessions(ctx, c)
				if err != nil {
					return err
				}
				chosen := choice.apply(list)
				return report(cmd, chosen, chosen.print)
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&choice.match, "match", "", "list only those with this `text` in their id, state, address or an identity")
	cmd.Flags().Int64Var(&choice.member, "member", -1, "list only those of the member with this `id`")
	cmd.Flags().Lookup("member").DefValue = "0" // The help then shows no default.
	cmd.Flags().StringVar(&choice.order, "sort", "id", "`order` by id, or with the largest age, ephemerals or watches first")
	cmd.Flags().UintVarP(&choice.limit, "limit", "n", 0, "list at most this `number` (default all)")
	jsonFlag(cmd)
	cmd.AddCommand(closeSessionCommand())
	return cmd
}

func findSessions(ctx context.Context, c *client.Control) (list control.SessionList, err error) {
	var apache cons.Survey
	var dumped map[string]int
	switch err = c.Call(ctx, control.Sessions, nil, &list); {
	case errors.Is(err, control.ErrNotOffered):
		if apache, err = cons.TakeAll(ctx, c.Target); err != nil {
			return list, err
		}
		if dumped = apache.Dump(ctx); dumped == nil && !apache.Complete && len(apache.Connections) == 0 {
			return list, errors.New("no member is ZabKeeper, and Apache lists its sessions only if cons or dump is in 4lw.commands.whitelist")
		}
		for id, ephemerals := range dumped {
			list.Sessions = append(list.Sessions, control.LiveSession{Session: id, State: control.Unlocated, Ephemerals: &ephemerals})
		}
	case err != nil:
		return list, err
	default:
		apache = cons.Take(ctx, c.Target, list.Unseen)
	}
	addApacheSessions(&list, apache)
	return list, context.Cause(ctx)
}

func addApacheSessions(list *control.SessionList, apache cons.Survey) {
	unlisted := maps.Clone(apache.Connections) // These are local sessions, or have only just begun.
	for _, s := range list.Sessions {
		delete(unlisted, s.Session)
	}
	for id := range unlisted {
		list.Sessions = append(list.Sessions, control.LiveSession{Session: id, State: control.Unlocated})
	}
	for i := range list.Sessions {
		s := &list.Sessions[i]
		switch c, connected := apache.Connections[s.Session]; {
		case s.State != control.Unlocated:
		case connected:
			s.State, s.TimeoutMs, s.Client = control.Connected, c.TimeoutMs, apache.Update(s.Session, s.Client)
		case apache.Complete:
			s.State = control.Disconnected
		}
	}
	list.Unseen = apache.Unseen
}

func (c *sessionChoice) apply(list control.SessionList) chosenSessions {
	chosen := chosenSessions{SessionList: list, Total: len(list.Sessions)}
	rows := slices.DeleteFunc(list.Sessions, func(s control.LiveSession) bool { return !c.matches(&s) })
	figure := sessionOrders[c.order]
	slices.SortFunc(rows, func(a, b control.LiveSession) int {
		return cmp.Or(cmp.Compare(figure(&b), figure(&a)), cmp.Compare(len(a.Session), len(b.Session)), cmp.Compare(a.Session, b.Session))
	})
	if chosen.Matching = len(rows); c.limit > 0 {
		rows = rows[:min(uint(len(rows)), c.limit)]
	}
	chosen.Sessions = append([]control.LiveSession{}, rows...)
	return chosen
}

func (c *sessionChoice) matches(s *control.LiveSession) bool {
	if c.member >= 0 && (s.Client == nil || s.Client.Member != c.member) {
		return false
	}
	has := func(text string) bool { return strings.Contains(text, c.match) }
	return has(s.Session) || s.State == c.match || s.Client != nil && (has(s.Client.Address) || slices.ContainsFunc(s.Client.Identities, has))
}

func (c chosenSessions) print(w io.Writer) {
	if len(c.Sessions) > 0 {
		printSessionRows(w, c.Sessions)
	}
	if len(c.Sessions) < c.Total {
		fmt.Fprintf(w, "Sessions: %d listed, %d matching, %d in all.\n", len(c.Sessions), c.Matching, c.Total)
	} else {
		fmt.Fprintf(w, "Sessions: %d.\n", c.Total)
	}
	printStale(w, c.Stale)
	printUnseen(w, c.Unseen)
}

func closeSessionCommand() *cobra.Command {
	var flags serverFlags
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "close ID",
		Short: "End a session, and with it its ephemerals and locks",
		Long: `End a session, and with it its ephemerals and locks. Only an administrator may. ID is in hex or decimal.

The command returns once the close is committed. The client is then told that its session has expired, and may open another.
Until it has heard that, it may go on as if it held its locks, so stop the program first where that would do harm.`,
		Example: "  zabkeeper sessions close --dry-run 0x1600a3c5e7f0002\n  zabkeeper sessions close 0x1600a3c5e7f0002",
		Args: cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error {
			_, err := control.ParseSession(args[0])
			return err
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.control(cmd, func(ctx context.Context, c *client.Control) error {
				var e control.Evicted
				if err := c.Call(ctx, control.CloseSession, control.Eviction{Session: args[0], DryRun: dryRun}, &e); err != nil {
					return err
				}
				// A session does not keep to a chroot, and what it loses outside must not pass for a path inside.
				inside := e.Paths[:0]
				for _, path := range e.Paths {
					if path, ok := c.UserPath(path); ok {
						inside = append(inside, path)
					}
				}
				e.Paths = inside
				return report(cmd, struct {
					control.Evicted
					DryRun bool `json:"dry_run,omitempty"`
				}{e, dryRun}, func(w io.Writer) { printEvicted(w, e) })
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the session and its ephemerals, and change nothing")
	jsonFlag(cmd)
	return cmd
}
