package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/quota"
)

// quotaLimits are the four limits, with the letters that zkCli.sh has for them.
var quotaLimits = []struct {
	key, flag, letter, what string
	inBytes                 bool
}{
	{quota.Count, "count", "n", "the soft limit on znodes", false},
	{quota.Bytes, "bytes", "b", "the soft limit on data", true},
	{quota.HardCount, "hard-count", "N", "the hard limit on znodes", false},
	{quota.HardBytes, "hard-bytes", "B", "the hard limit on data", true},
}

func quotaCommand() *cobra.Command {
	cmd := quotaListCommand()
	cmd.Use, cmd.Short = "quota [PATH]", "List, set and delete the quotas on subtrees"
	cmd.Long = `A quota limits the znodes and the bytes of data in a subtree. Beyond a soft limit
the servers log a warning. A write beyond a hard limit is refused, if the servers
have enforceQuota=true. Without a command, the quotas at or below PATH are listed.`
	cmd.Example = "  zabkeeper quota\n  zabkeeper quota set --count 10000 --hard-bytes 50MiB /app"
	cmd.AddCommand(quotaListCommand(), quotaGetCommand(), quotaSetCommand(), quotaDeleteCommand())
	return cmd
}

// withQuotas completes a command with the flags for a session, and has it call work.
func withQuotas(cmd *cobra.Command, work func(ctx context.Context, cmd *cobra.Command, quotas quota.Quotas, path string) error) *cobra.Command {
	var server serverFlags
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return server.session(cmd, func(ctx context.Context, c *client.Client) error {
			quotas, err := quota.Of(c)
			if err != nil {
				return err
			}
			return work(ctx, cmd, quotas, append(args, "/")[0])
		})
	}
	server.add(cmd)
	jsonFlag(cmd)
	return cmd
}

func quotaListCommand() *cobra.Command {
	return withQuotas(&cobra.Command{
		Use:     "list [PATH]",
		Short:   "List the quotas at or below a path, with their usage",
		Example: "  zabkeeper quota list\n  zabkeeper quota list --json | jq '.[] | select(.exceeded)'",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			} else if cmd.HasSubCommands() && !strings.HasPrefix(args[0], "/") {
				return fmt.Errorf("%q is neither a path nor one of list, get, set and delete", args[0])
			}
			return pathFirst(1)(cmd, args)
		},
	}, func(ctx context.Context, cmd *cobra.Command, quotas quota.Quotas, top string) error {
		found, err := withBar(cmd, func(bar *progress.Bar) ([]quota.Quota, error) { return quotas.List(ctx, top, bar) })
		if err != nil {
			return err
		}
		return report(cmd, found, func(w io.Writer) {
			if len(found) == 0 {
				fmt.Fprintf(w, "There is no quota at or below %s.\n", plain(top))
			} else {
				printQuotas(w, found...)
			}
		})
	})
}

func quotaGetCommand() *cobra.Command {
	return withQuotas(&cobra.Command{
		Use:     "get PATH",
		Short:   "Print the quota on a znode, with its usage",
		Example: "  zabkeeper quota get /app",
		Args:    pathFirst(1),
	}, func(_ context.Context, cmd *cobra.Command, quotas quota.Quotas, path string) error {
		q, err := quotas.Get(path)
		if err != nil {
			return err
		}
		return reportQuota(cmd, q, "")
	})
}

func quotaSetCommand() *cobra.Command {
	var dryRun bool
	limits := quota.Values{}
	cmd := withQuotas(&cobra.Command{
		Use:   "set PATH",
		Short: "Set limits on a subtree, and keep those that are not named",
		Long: `Set limits on a subtree, and keep those that are not named. The count includes
PATH itself. Quotas cannot be nested.`,
		Example: "  zabkeeper quota set --count 10000 /app\n  zabkeeper quota set --hard-count 20000 --hard-bytes 50MiB /app",
		Args: cobra.MatchAll(pathFirst(1), func(*cobra.Command, []string) error {
			if len(limits) == 0 {
				return errors.New("give a limit: --count, --bytes, --hard-count or --hard-bytes")
			}
			return nil
		}),
	}, func(ctx context.Context, cmd *cobra.Command, quotas quota.Quotas, path string) error {
		q, err := quotas.Set(ctx, path, limits, dryRun)
		switch {
		case err != nil:
			return err
		case dryRun:
			return reportQuota(cmd, q, "Nothing was changed. The quota would be as above.")
		case q.HardCount != nil || q.HardBytes != nil:
			return reportQuota(cmd, q, "A hard limit refuses writes only if the servers have enforceQuota=true.")
		}
		return reportQuota(cmd, q, "")
	})
	for _, l := range quotaLimits {
		usage := l.what + ", a `number`"
		if l.inBytes {
			usage = l.what + ", a `size` in bytes, or with KiB, MiB or GiB"
		}
		cmd.Flags().FuncP(l.flag, l.letter, usage, func(text string) (err error) {
			limits[l.key], err = parseLimit(text, l.inBytes)
			return err
		})
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only check, and show the quota as it would be")
	return cmd
}

func parseLimit(text string, inBytes bool) (int64, error) {
	if !inBytes {
		n, err := strconv.ParseInt(text, 10, 32) // Apache's client reads no more.
		if err != nil || n < 1 {
			return 0, errors.New("it takes a whole number from 1 to 2147483647; `quota delete` removes a limit")
		}
		return n, nil
	}
	digits := strings.TrimRight(text, " BGKMbgikm")
	unit := map[string]int64{"": 1, "b": 1, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}[strings.ToLower(strings.TrimSpace(text[len(digits):]))]
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n < 0 || unit == 0 || n > math.MaxInt64/unit {
		return 0, errors.New("it takes a whole number of bytes, or of KiB, MiB or GiB; `quota delete` removes a limit")
	}
	return n * unit, nil
}

func quotaDeleteCommand() *cobra.Command {
	var dryRun bool
	cmd := withQuotas(&cobra.Command{
		Use:     "delete PATH",
		Short:   "Delete a quota, or only the limits that are named",
		Example: "  zabkeeper quota delete /app\n  zabkeeper quota delete --hard-bytes /app",
		Args:    pathFirst(1),
	}, func(_ context.Context, cmd *cobra.Command, quotas quota.Quotas, path string) (err error) {
		var keys []string
		for _, l := range quotaLimits {
			if named, _ := cmd.Flags().GetBool(l.flag); named {
				keys = append(keys, l.key)
			}
		}
		var q quota.Quota
		var done, wouldDo string
		if keys == nil {
			q, err = quotas.Delete(path, dryRun)
			done, wouldDo = "That quota is deleted.", "That quota would be deleted."
		} else {
			q, err = quotas.Unset(path, keys, dryRun)
			wouldDo = "The quota would be as above."
		}
		switch {
		case err != nil:
			return err
		case dryRun:
			return reportQuota(cmd, q, "Nothing was changed. "+wouldDo)
		}
		return reportQuota(cmd, q, done)
	})
	for _, l := range quotaLimits {
		cmd.Flags().BoolP(l.flag, l.letter, false, "delete only "+l.what)
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would be deleted")
	return cmd
}

func reportQuota(cmd *cobra.Command, q quota.Quota, note string) error {
	isDryRun, _ := cmd.Flags().GetBool("dry-run")
	return report(cmd, struct {
		quota.Quota
		DryRun bool `json:"dry_run,omitempty"`
	}{q, isDryRun}, func(w io.Writer) {
		if printQuotas(w, q); note != "" {
			fmt.Fprintf(w, "\n%s\n", note)
		}
	})
}

func printQuotas(w io.Writer, quotas ...quota.Quota) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PATH\tZNODES\tSOFT\tHARD\tBYTES\tSOFT\tHARD\tEXCEEDED")
	for _, q := range quotas {
		fmt.Fprintln(table, strings.Join([]string{
			plain(q.Path), orDash(q.Count), orDash(q.SoftCount), orDash(q.HardCount),
			orDash(q.Bytes), orDash(q.SoftBytes), orDash(q.HardBytes), cmp.Or(q.Exceeded, "-"),
		}, "\t"))
	}
	table.Flush()
}
