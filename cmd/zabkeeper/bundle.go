package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/bundle"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/server/control"
)

func bundleCommand() *cobra.Command {
	var flags serverFlags
	var options control.BundleOptions
	file := "zabkeeper-bundle-" + time.Now().UTC().Format("20060102T150405Z") + ".tar.gz"
	cmd := &cobra.Command{
		Use:   "bundle [FILE]",
		Short: "Collect what a bug report needs from every member",
		Long: `Write an archive with each member's version, settings, status, metrics, recent log
lines, list of files and profiles. It needs no quorum. It has no secret, no name or
data of a znode, and no identity or address of a client. Only an administrator may.

FILE is zabkeeper-bundle-TIME.tar.gz by default, and must not exist. If it is -, the
archive goes to the standard output, and the report to standard error.`,
		Example: `  zabkeeper bundle
  zabkeeper bundle --cpu 30s slow.tar.gz`,
		Args: cobra.MatchAll(cobra.MaximumNArgs(1), func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				file = args[0]
			}
			switch {
			case options.CPUProfile < 0 || options.CPUProfile > control.MaxCPUProfile:
				return fmt.Errorf("--cpu must be from 0s to %v", control.MaxCPUProfile)
			case file == dash && isTerminal(cmd.OutOrStdout()):
				return errors.New("a bundle is not text: send the standard output to a file or a pipe")
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.control(cmd, func(ctx context.Context, c *client.Control) (err error) {
				var summary *bundle.Summary
				write := func(w io.Writer) error {
					b, err := withBar(cmd, func(bar *progress.Bar) (*bundle.Bundle, error) { return bundle.Collect(ctx, c, options, bar) })
					if err != nil {
						return err
					}
					summary = &b.Summary
					return b.Archive(w)
				}
				out := cmd.OutOrStdout()
				if file == dash {
					err, out = write(out), cmd.ErrOrStderr()
				} else {
					err = createPrivately(file, write)
				}
				if err != nil {
					return err
				}
				summary.File = file
				return reportTo(out, cmd, summary, func(w io.Writer) { printBundle(w, summary) })
			})
		},
	}
	cmd.Flags().DurationVar(&options.CPUProfile, "cpu", 5*time.Second, "how long to profile the processor; 0s leaves that out")
	flags.add(cmd)
	jsonFlag(cmd)
	return cmd
}

// createPrivately fills a new file that only its owner may read, and removes it if that fails.
func createPrivately(name string, fill func(io.Writer) error) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(f), f.Close()); err != nil {
		_ = os.Remove(name) // The first error is the one to report.
	}
	return err
}

func printBundle(w io.Writer, s *bundle.Summary) {
	for _, share := range s.Shares {
		fmt.Fprintf(w, "%s: %s", plain(share.Directory), counted(len(share.Files), "file"))
		if share.FromWords {
			fmt.Fprint(w, ", only from its four-letter words")
		}
		fmt.Fprintln(w)
		for _, name := range slices.Sorted(maps.Keys(share.Missing)) {
			fmt.Fprintf(w, "  no %s: %s\n", plain(name), plain(share.Missing[name]))
		}
	}
	printUnseen(w, s.Unseen)
	for _, note := range s.Notes {
		fmt.Fprintln(w, plain(note))
	}
	if s.File != dash {
		fmt.Fprintf(w, "Wrote %s.\n", s.File)
	}
}
