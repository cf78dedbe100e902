package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/server/control"
)

func logCommand() *cobra.Command {
	return parentOf(&cobra.Command{
		Use:     "log",
		Short:   "Show or set the level of a running server's log",
		Example: "  zabkeeper log level debug --for 10m",
	}, logLevelCommand())
}

func logLevelCommand() *cobra.Command {
	var flags serverFlags
	var change control.LevelChange
	levels := append(slices.Clone(control.Levels), control.DefaultLevel)
	cmd := &cobra.Command{
		Use:   "level [" + strings.Join(levels, "|") + "]",
		Short: "Show or set the level of a running server's log",
		Long: `Show or set the level of the log, on the member that the command connects to.
A level lasts until the member restarts, or as long as --for says. The level
default is that of the setting zabkeeper.logLevel. Only an administrator may.`,
		Example: `  zabkeeper log level --all
  zabkeeper log level debug --for 10m --member 2
  zabkeeper log level default --all`,
		ValidArgs: levels,
		Args: cobra.MatchAll(cobra.MaximumNArgs(1), func(cmd *cobra.Command, args []string) error {
			change.Level = strings.ToLower(strings.Join(args, ""))
			switch {
			case len(args) > 0 && !slices.Contains(levels, change.Level):
				return fmt.Errorf("%q is no level; there are %s", args[0], strings.Join(levels, ", "))
			case cmd.Flags().Changed("for") && (len(args) == 0 || change.For <= 0):
				return errors.New("--for needs a level, and a time above 0")
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, _ []string) error {
			change.Member = chosenMember(cmd)
			return flags.control(cmd, func(ctx context.Context, c *client.Control) error {
				var got control.LogLevels
				if err := c.Call(ctx, control.LogLevel, change, &got); err != nil {
					return err
				}
				if err := report(cmd, got, func(w io.Writer) { printLevels(w, got) }); err != nil || change.Level == "" && len(got.Members) > 0 {
					return err
				}
				return notReached(len(got.Members), got.Unseen)
			})
		},
	}
	cmd.Flags().DurationVar(&change.For, "for", 0, "go back to the present level after this time")
	cmd.Flags().BoolVar(&change.All, "all", false, "every member")
	cmd.Flags().Int64("member", 0, "the member with this `id`")
	cmd.MarkFlagsMutuallyExclusive("all", "member")
	flags.add(cmd)
	jsonFlag(cmd)
	return cmd
}

// chosenMember returns the value of --member, or nil. An id may be 0.
func chosenMember(cmd *cobra.Command) *int64 {
	if id, _ := cmd.Flags().GetInt64("member"); cmd.Flags().Changed("member") {
		return &id
	}
	return nil
}

// notReached is the failure of a change that has missed a member. Apache does not count, since no retry would reach it.
func notReached(reached int, unseen []control.Unseen) error {
	for _, u := range unseen {
		if !u.Lacks || reached == 0 {
			return fmt.Errorf("server %d was not reached", u.ID)
		}
	}
	return nil
}

func printLevels(w io.Writer, got control.LogLevels) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(got.Members) > 0 {
		fmt.Fprintln(table, "ID\tLEVEL\tDEFAULT\tLASTS")
	}
	for _, m := range got.Members {
		lasts := "-"
		if m.Then != "" {
			lasts = fmt.Sprintf("for %v, then %s", (time.Duration(m.LeftMs) * time.Millisecond).Round(time.Second), plain(m.Then))
		} else if m.Level != m.Default {
			lasts = "until a restart"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", m.ID, plain(m.Level), plain(m.Default), lasts)
	}
	_ = table.Flush() // The caller's own flush reports an error.
	printUnseen(w, got.Unseen)
}
