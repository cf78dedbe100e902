package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/subtree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file is what the dry runs of the commands for znodes have in common. A dry run only reads. It cannot tell
// whether an ACL or a quota would refuse a write, because a server checks those only for a write that it logs.

func dryRunFlag(cmd *cobra.Command, dryRun *bool) {
	cmd.Flags().BoolVar(dryRun, "dry-run", false, "say what would change, and change nothing; it does not check the permission to write")
}

// A dryRun is the JSON of a dry run.
type dryRun struct {
	DryRun bool            `json:"dry_run"`
	Writes []subtree.Write `json:"writes"`
	File   string          `json:"file,omitempty"` // It holds what was edited.
}

func printWrites(w io.Writer, writes []subtree.Write) {
	for _, write := range writes {
		fmt.Fprintln(w, "Would", write.Action, plain(write.Path))
	}
}

// checkVersion fails as a write with that version would.
func checkVersion(path string, stat proto.Stat, version int32) error {
	if version == -1 || version == stat.Version {
		return nil
	}
	return client.Because(client.BadVersion, fmt.Errorf("%s: version conflict: it has version %d", plain(path), stat.Version))
}

// reportOverwrite shows how a znode's data would change.
func reportOverwrite(cmd *cobra.Command, path string, before, after []byte, file string) error {
	writes := []subtree.Write{{Action: "overwrite", Path: path}}
	return report(cmd, dryRun{true, writes, file}, func(w io.Writer) {
		printWrites(w, writes)
		printDataChange(w, before, after)
		if file != "" {
			fmt.Fprintln(w, "Your edit is in", file)
		}
	})
}
