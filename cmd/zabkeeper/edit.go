package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"path"

	"github.com/spf13/cobra"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/editor"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

type editing struct{ asHex, exact, dryRun bool }

func editCommand() *cobra.Command {
	var server serverFlags
	var e editing
	cmd := &cobra.Command{
		Use:   "edit PATH",
		Short: "Change a znode's data in an editor",
		Long: `Change a znode's data in $VISUAL, $EDITOR or vi. If the znode is changed, deleted or
created anew meanwhile, nothing is written, and the error names a file with your edit.
A final newline is dropped if the data had none, since most editors add one.`,
		Example: "  zabkeeper edit -s zk1:2181 /app/config\n  EDITOR='code --wait' zabkeeper edit --hex /app/key",
		Args:    pathFirst(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return server.session(cmd, func(ctx context.Context, c *client.Client) error { return e.run(ctx, cmd, c, args[0]) })
		},
	}
	server.add(cmd)
	cmd.Flags().BoolVar(&e.asHex, "hex", false, "edit the bytes as pairs of hex digits; data that is not text needs this")
	cmd.Flags().BoolVar(&e.exact, "keep-newline", false, "keep a final newline that the data did not have")
	dryRunFlag(cmd, &e.dryRun)
	jsonFlag(cmd)
	return cmd
}

func (e editing) run(ctx context.Context, cmd *cobra.Command, c *client.Client, at string) error {
	if err := c.Sync(at); err != nil {
		return err
	}
	before, stat, err := c.Get(at)
	if err != nil {
		return err
	}
	if !e.asHex && !isLines(before) {
		return fmt.Errorf("%s is not text, and an editor might damage it: give --hex", plain(at))
	}
	draft, err := editor.New(path.Base(at), before, e.asHex)
	if err != nil {
		return err
	}
	var after []byte
	if err = draft.Edit(cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()); err == nil {
		after, err = draft.Data(e.exact)
	}
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		if draft.IsTouched() {
			return fmt.Errorf("nothing was written: %w\nYour edit is in %s", err, draft.File)
		}
		draft.Discard()
		return fmt.Errorf("nothing was written: %w", err)
	}
	isChanged := !bytes.Equal(before, after)
	if isChanged {
		if stat, err = e.store(c, at, after, stat); err != nil {
			return fmt.Errorf("%w\nYour edit is in %s", err, draft.Keep(after))
		}
	}
	if isChanged && e.dryRun {
		return reportOverwrite(cmd, at, before, after, draft.Keep(after))
	}
	draft.Discard()
	return report(cmd, struct {
		Path    string     `json:"path"`
		Changed bool       `json:"changed"`
		Stat    znode.Stat `json:"stat"`
	}{at, isChanged, znode.StatOf(stat)}, func(w io.Writer) {
		if isChanged {
			fmt.Fprintf(w, "%s now has version %d.\n", plain(at), stat.Version)
		} else {
			fmt.Fprintln(w, "Nothing was changed.")
		}
	})
}

// store writes data if the znode is still the one that was read. The version alone cannot tell, because a znode
// that is created anew counts from 0 again. No request compares the czxid as it writes, so that is checked just before.
func (e editing) store(c *client.Client, at string, data []byte, read proto.Stat) (proto.Stat, error) {
	conflict := func(what string) error {
		return client.Because(client.BadVersion, fmt.Errorf("nothing was written, because %s was %s while you edited it", plain(at), what))
	}
	if err := syncAfterPause(c); err != nil {
		return read, err
	}
	now, err := c.Stat(at)
	switch {
	case err != nil:
		return now, fmt.Errorf("nothing was written: %w", err)
	case now.Czxid != read.Czxid:
		return now, conflict("deleted and created anew")
	case now.Version != read.Version:
		return now, conflict("changed")
	case e.dryRun:
		return now, nil
	}
	now, err = c.Set(at, data, read.Version)
	switch {
	case client.CauseOf(err) == client.BadVersion:
		return now, conflict("changed")
	case err == nil && now.Czxid != read.Czxid:
		return now, fmt.Errorf("%s was created anew in the instant before the write, which has replaced its data", plain(at))
	}
	return now, err
}

// isLines reports whether data is text, with either kind of line end.
func isLines(data []byte) bool { return znode.IsText(bytes.ReplaceAll(data, []byte("\r"), nil)) }
